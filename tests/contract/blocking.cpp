// Sleeping and blocking, and the spare threads that stand in meanwhile.

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <functional>

#include "prelude.hpp"

namespace contract::blocking {

TEST_CASE("blocking calls the function here and passes on its result or exception") {
  in_subtask([] {
    CHECK(ts::blocking(std::this_thread::get_id) == std::this_thread::get_id());
    CHECK(*ts::blocking(issuing(3)).number == 3);
    CHECK(ts::blocking([] { return ts::blocking(returning(4)); }) == 4);
    CHECK_THROWS_AS(ts::blocking(throwing("passes")), planted_error);
  });
}

TEST_CASE("a sleep that nothing cancels does not end early") {
  in_subtask([] {
    const auto start = steady_clock::now();
    this_task::sleep_for(std::chrono::duration<double>(0.002));
    CHECK(steady_clock::now() >= start + 2ms);
    this_task::sleep_until(start + 4ms);
    CHECK(steady_clock::now() >= start + 4ms);
  });
}

TEST_CASE("more sleepers overlap than there are threads") {
  sleepers slow(40);
  auto scope = ts::open();
  for (int index = 0; index != 40; ++index) scope.fork(slow.task());
  scope.fork([&] {
    wait_until([] { return ts::snapshot().at(0).running == 41; });
    scope.cancel();
  });
  scope.join();
  CHECK(slow.all_interrupted());
}

TEST_CASE("a blocked descendant lets the subtasks of every scope around it go on") {
  gate all(30);
  const auto meet = [&] { all.arrive_and_wait(); };
  auto scope = ts::open();
  for (int index = 0; index != 15; ++index) {
    scope.fork([&] { in_subtask([&] { ts::all(meet, meet); }); });
  }
  scope.join();
  CHECK(all.is_open());
}

TEST_CASE("a blocked owner lets the subtasks of all its open scopes go on") {
  gate all(2);
  auto first = ts::open();
  first.fork([&] { all.arrive(); });
  auto second = ts::open();
  second.fork([&] { all.arrive(); });
  all.wait();
  second.join();
  first.join();
  CHECK(all.is_open());
}

TEST_CASE("a subtask forked while the only thread is blocked goes on") {
  gate done;
  SUBCASE("by the blocked owner") {
    auto scope = ts::open();
    ts::blocking([&] {
      scope.fork([&] { done.arrive(); });
      done.hold();
    });
    scope.join();
  }
  SUBCASE("by a subtask that then ends") {
    auto scope = ts::open({.any_task_may_fork = true});
    scope.fork([&] { done.wait(); });
    scope.fork([&] { scope.fork([&] { done.arrive(); }); });
    scope.join();
  }
  CHECK(done.is_open());
}

TEST_CASE("a subtask on a spare thread can do all that any other can") {
  const ts::scoped_value<int> request;
  std::atomic<int> steps = 0;
  request.with(7, [&] {
    auto scope = ts::open({.timeout = 1h});
    wait_for_result(scope.fork([&] {
      CHECK(request.get() == 7);
      CHECK(this_task::deadline().has_value());
      tbb::parallel_for(0, 100, [&](int) { in_subtask(counting(steps)); });
    }));
    scope.join();
  });
  CHECK(steps == 100);
}

TEST_CASE("spare threads are reused") {
  static thread_local bool seen_before = false;
  int newcomers = 0;
  for (int round = 0; round != 200; ++round) {
    auto scope = ts::open();
    wait_for_result(scope.fork([&] { newcomers += std::exchange(seen_before, true) ? 0 : 1; }));
    scope.join();
  }
  CHECK(newcomers < 150);
}

TEST_CASE("in an arena of its own waits overlap only as far as the arena is wide") {
  crowd sleeping;
  tbb::task_arena narrow(1);
  const auto nap = [&] {
    sleeping.enter();
    this_task::sleep_for(1ms);
    sleeping.leave();
  };
  auto scope = ts::open({.arena = &narrow});
  for (int index = 0; index != 3; ++index) {
    scope.fork(nap);
    scope.fork([&] { ts::all(nap, nap); });
  }
  scope.join();
  CHECK(sleeping.peak() == 1);
}

TEST_CASE("a task that blocks lets a sibling go on wherever in its subtask it is") {
  gate sibling_ran;
  const auto wait = [&] { sibling_ran.wait(); };
  std::function<void()> body;
  SUBCASE("in a parallel_for") {
    body = [&] { tbb::parallel_for(0, 64, [&](int) { wait(); }); };
  }
  SUBCASE("in an inherited body") {
    body = [&] { tbb::parallel_for(0, 64, ts::inherit([&](int) { wait(); })); };
  }
  SUBCASE("in a scope in a parallel_for") {
    body = [&] { tbb::parallel_for(0, 64, [&](int) { in_subtask(wait); }); };
  }
  SUBCASE("in execute") {
    body = [&] { tbb::task_arena(1).execute(wait); };
  }
  SUBCASE("in shielded and within") {
    body = [&] { ts::shielded([&] { ts::within(wait); }); };
  }
  SUBCASE("in a scope with threads") {
    body = [&] { in_subtask(wait, {.threads = ts::named_threads("own")}); };
  }
  SUBCASE("in a hook") {
    body = [&] {
      auto inner = ts::open(ts::consume<int>([&](int) { wait(); }));
      inner.fork(returning(1));
      inner.join();
    };
  }
  ts::all(body, [&] { sibling_ran.arrive(); });
  CHECK(sibling_ran.is_open());
}

}  // namespace contract::blocking
