// Values that belong to a request, and how plain TBB tasks get them.

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_group.h>

#include <functional>

#include "prelude.hpp"

namespace contract::scoped_values {

const ts::scoped_value<int> request;

// Runs `fn` as a TBB task, which TBB cannot simply call inline.
template <std::invocable F>
void in_tbb_task(F fn) {
  tbb::task_group group;
  group.run(fn);
  group.wait();
}

TEST_CASE("an unbound value is null and get says how to bind it") {
  CHECK(request.get_if() == nullptr);
  check_says(thrown<ts::state_error>([] { return request.get(); }), {"with()", "inherit()"});
}

TEST_CASE("with binds for the call and shadows and restores even on an exception") {
  const ts::scoped_value<ticket> other;
  const int result = request.with(1, [&] {
    other.with(ticket(5), [&] {
      CHECK(request.with(2, [&] { return request.get() + *other.get().number; }) == 7);
    });
    CHECK(other.get_if() == nullptr);
    CHECK_THROWS_AS(request.with(3, throwing("inner")), planted_error);
    return request.get();
  });
  CHECK(result == 1);
  CHECK(request.get_if() == nullptr);
}

TEST_CASE("a binding in one subtask shows below it and nowhere else") {
  gate rebound;
  gate checked;
  request.with(1, [&] {
    ts::all(
        [&] {
          request.with(2, [&] {
            rebound.arrive();
            checked.wait();
            in_subtask([] { CHECK(request.get() == 2); });
          });
        },
        [&] {
          rebound.wait();
          CHECK(request.get() == 1);
          checked.arrive();
        });
  });
}

TEST_CASE("subtasks share the bound object itself through shielded and within and blocking") {
  request.with(1, [] {
    const int* const bound = request.get_if();
    const auto check = [&] { in_subtask([&] { CHECK(request.get_if() == bound); }); };
    check();
    ts::shielded(check);
    ts::within(check);
    ts::blocking(check);
  });
}

TEST_CASE("subtasks see the bindings of open and not those around join") {
  auto scope = ts::open();
  auto seen = scope.fork([] { return request.get_if(); });
  request.with(1, [&] { scope.join(); });
  CHECK(seen.get() == nullptr);
}

TEST_CASE("a fork under other bindings than those of open is refused") {
  std::atomic<int> runs = 0;
  for (const bool any_task : {false, true}) {
    auto scope = ts::open({.name = "audit", .any_task_may_fork = any_task});
    request.with(1, [&] {
      check_says(thrown<ts::structure_error>([&] { scope.fork(counting(runs)); }),
                 {"audit", "Move with()"});
    });
    scope.fork(counting(runs));
    scope.join();
  }
  CHECK(runs == 2);
}

TEST_CASE("leaving with while a scope is open closes it while the value is still alive") {
  const ts::scoped_value<std::shared_ptr<int>> resource;
  lifetime value;
  gate started;
  std::optional<ts::scope<>> leaked;
  const auto leave = [&](bool by_exception) {
    resource.with(value.token(), [&] {
      leaked.emplace(ts::await_all_successful{}, ts::options{.name = "leaked"}).fork([&] {
        outlasting(started)();
        CHECK(value.alive() == 1);
      });
      started.wait();
      if (by_exception) throw planted_error("own");
    });
  };
  SUBCASE("normally") {
    check_says(thrown<ts::structure_error>([&] { leave(false); }), {"leaked", "with()"});
  }
  SUBCASE("unwinding") { CHECK_THROWS_AS(leave(true), planted_error); }
  CHECK(ts::snapshot().empty());
}

TEST_CASE("a plain TBB task has no scoped value and no deadline whoever waits for it") {
  const auto check = [] {
    in_tbb_task([] {
      CHECK(request.get_if() == nullptr);
      CHECK_FALSE(this_task::deadline().has_value());
      in_subtask([] { CHECK(request.get_if() == nullptr); });
    });
  };
  request.with(1, [&] {
    check();
    in_subtask(check, {.timeout = 1h});
    ts::within({.timeout = 1h}, check);
  });
}

TEST_CASE(
    "a task of another group is not mistaken for the cancelled one that its thread waits in") {
  std::stop_source stop;
  tbb::task_group unrelated;
  bool ran = false;
  unrelated.run([&] {
    wait_until([&] { return stop.stop_requested(); });
    CHECK_FALSE(this_task::is_cancelled());
    CHECK(request.get_if() == nullptr);
    in_subtask([&] { ran = true; });
  });
  const auto wait_when_cancelled = [&] {
    stop.request_stop();
    request.with(1, [&] { unrelated.wait(); });
  };
  CHECK_THROWS_AS(ts::within({.stop = stop.get_token()}, wait_when_cancelled), ts::cancelled_error);
  CHECK(ran);
}

TEST_CASE("requests that are tasks of one parallel_for never see each other") {
  std::atomic<int> mistakes = 0;
  const auto handle = [&](int number) {
    mistakes += request.get_if() != nullptr || this_task::deadline() ? 1 : 0;
    request.with(number, [&] {
      ts::within({.timeout = 1h}, [&] {
        tbb::parallel_for(0, 20, [&](int) {
          const int* const seen = request.get_if();
          mistakes += seen != nullptr && *seen != number ? 1 : 0;
          std::this_thread::sleep_for(1us);  // a yield would cost a time slice on a busy machine
        });
      });
    });
  };
  tbb::parallel_for(0, 100, handle, tbb::simple_partitioner());
  CHECK(mistakes == 0);
}

TEST_CASE("in a plain TBB task is_cancelled follows the group of that task") {
  tbb::task_group group;
  bool seen = false;
  group.run([&] {
    CHECK_FALSE(this_task::is_cancelled());
    group.cancel();
    seen = this_task::is_cancelled();
    CHECK(thrown<ts::cancelled_error>(this_task::throw_if_cancelled).reason() ==
          cancel_reason::tbb_group);
  });
  group.wait();
  CHECK(seen);
  CHECK_FALSE(this_task::is_cancelled());
}

TEST_CASE("a body wrapped in inherit has the values and the deadline of its task on every thread") {
  using range = tbb::blocked_range<int>;
  const auto deadline = steady_clock::now() + 1h;
  const auto add = [&](const range& part, int sum) {
    std::this_thread::yield();
    return sum +
           (this_task::deadline() == deadline ? request.get() : 0) * static_cast<int>(part.size());
  };
  request.with(2, [&] {
    in_subtask(
        [&] {
          CHECK(tbb::parallel_reduce(range(0, 200), 0, ts::inherit(add), std::plus()) == 400);
          on_another_thread(ts::inherit([&] { CHECK(add(range(0, 1), 0) == 2); }));
        },
        {.deadline = deadline});
  });
}

TEST_CASE("a body wrapped in inherit is cancelled with its task and parents the scopes it opens") {
  sleepers slow(2);
  auto scope = ts::open({.name = "parent"});
  auto task = scope.fork([&] {
    const auto swallowing = [&](auto sleep) {
      return ts::inherit([sleep] { CHECK_THROWS_AS(sleep(), ts::cancelled_error); });
    };
    const std::jthread direct(swallowing(slow.task()));
    in_tbb_task(swallowing([&] { sleep_in_scope(slow); }));
  });
  slow.wait_until_asleep();
  CHECK(ts::snapshot().size() == 1);
  CHECK(ts::snapshot().at(0).children.size() == 1);
  task.cancel();
  scope.join();
  CHECK(slow.interrupted_by(cancel_reason::requested));
}

TEST_CASE("a body wrapped in inherit does not own the scopes of its task") {
  auto scope = ts::open();
  const auto body =
      ts::inherit([&] { CHECK_THROWS_AS(scope.fork(returning(1)), ts::wrong_owner_error); });
  body();
  in_tbb_task(body);
  scope.join();
}

TEST_CASE("a body wrapped outside any scope takes nothing from the task that calls it") {
  const auto body =
      ts::inherit([] { return request.get_if() != nullptr || this_task::deadline(); });
  request.with(1, [&] { in_subtask([&] { CHECK_FALSE(body()); }, {.timeout = 1h}); });
}

TEST_CASE("a body wrapped in inherit also stops when its own algorithm is cancelled") {
  sleepers slow;
  in_subtask([&] {
    tbb::task_group group;
    const std::jthread canceller([&] {
      slow.wait_until_asleep();
      group.cancel();
    });
    group.run(ts::inherit([&] { CHECK_THROWS_AS(sleep_in_scope(slow), ts::cancelled_error); }));
    group.wait();
    CHECK_FALSE(this_task::is_cancelled());
  });
  CHECK(slow.interrupted_by(cancel_reason::tbb_group));
}

TEST_CASE("a body wrapped inside shielded is shielded too") {
  std::atomic<int> runs = 0;
  in_cancelled_subtask([&] {
    ts::shielded(
        [&] { tbb::parallel_for(0, 50, ts::inherit([&](int) { in_subtask(counting(runs)); })); });
  });
  CHECK(runs == 50);
}

}  // namespace contract::scoped_values
