// How a scope ends, in order and out of it.

#include <type_traits>

#include "prelude.hpp"

namespace contract::closing {

static_assert(!std::is_copy_constructible_v<ts::scope<>>);
static_assert(!std::is_move_constructible_v<ts::scope<>>);
static_assert(std::same_as<decltype(ts::open()), ts::scope<ts::await_all_successful>>);

TEST_CASE("on every path out of join no subtask runs and no callable is left") {
  for (const std::string path : {"failure", "timeout", "cancel", "stop", "close"}) {
    CAPTURE(path);
    lifetime callables;
    gate started;
    bool ended = false;
    std::stop_source stop;
    std::vector<ts::subtask<void>> handles;
    auto scope = ts::open({.stop = stop.get_token(), .max_concurrency = 1});
    for (int index = 0; index != 4; ++index) {
      handles.push_back(scope.fork([&, token = callables.token()] {
        started.arrive();
        if (path != "failure") wait_for_cancellation();
        give_others_a_chance();
        ended = true;
        throw planted_error("late");
      }));
    }
    started.wait();
    if (path == "failure") {
      CHECK_THROWS_AS(scope.join(), ts::failed_error);
    } else if (path == "timeout") {
      CHECK_THROWS_AS(scope.join_until(steady_clock::now()), ts::timeout_error);
    } else if (path == "cancel") {
      scope.cancel();
      scope.join();
    } else if (path == "stop") {
      stop.request_stop();
      CHECK_THROWS_AS(scope.join(), ts::cancelled_error);
    } else {
      scope.close();
    }
    CHECK(ended);
    CHECK(callables.alive() == 0);
  }
}

TEST_CASE("a successful join has destroyed every callable although handles are kept") {
  lifetime callable;
  auto scope = ts::open();
  auto kept = scope.fork([token = callable.token()] { return 1; });
  scope.join();
  CHECK(callable.alive() == 0);
  CHECK(kept.get() == 1);
}

TEST_CASE("a scope is used once") {
  auto scope = ts::open({.name = "report"});
  const char* last = "after join()";
  SUBCASE("after a join that returned") { scope.join(); }
  SUBCASE("after a join that threw") {
    scope.fork(throwing("first"));
    join_error(scope);
  }
  SUBCASE("after close") {
    scope.close();
    last = "after close()";
  }
  check_says(join_error<ts::state_error>(scope), {"report", "join()", last, "Open a new one"});
  check_says(thrown<ts::state_error>([&] { scope.fork(returning(1)); }),
             {"report", "fork()", last, "Open a new one"});
  CHECK_THROWS_AS(scope.join_until(steady_clock::now()), ts::state_error);
}

TEST_CASE("close cancels and waits and keeps finished results and may be repeated") {
  sleepers slow;
  auto scope = ts::open();
  auto done = scope.fork(returning(1));
  auto unfinished = scope.fork(slow.task());
  wait_for_result(done);
  slow.wait_until_asleep();
  scope.close();
  CHECK(slow.interrupted_by(cancel_reason::closed));
  scope.close();
  CHECK(done.get() == 1);
  CHECK(unfinished.state() == unavailable);
}

TEST_CASE("close does not throw the failure of a subtask") {
  auto scope = ts::open();
  auto broken = scope.fork(throwing("kept"));
  wait_for_result(broken);
  scope.close();
  CHECK_THROWS_AS(broken.get(), planted_error);
}

TEST_CASE("a scope without a fork needs no join") {
  const auto open_and_leave = [] { const auto scope = ts::open(); };
  CHECK_NOTHROW(open_and_leave());
}

TEST_CASE("a missing join is reported even if all subtasks have ended or were cancelled") {
  for (const bool cancelled : {false, true}) {
    const auto error = thrown<ts::state_error>([&] {
      auto scope = ts::open();
      if (cancelled) scope.cancel();
      const auto handle = scope.fork(returning(1));
      if (!cancelled) wait_for_result(handle);
    });
    check_says(error, {"without join()"});
  }
}

TEST_CASE("closing out of order closes later scopes newest first and then complains") {
  journal order;
  gate started(3);
  const auto noting_cancellation = [&](const char* name) {
    return [&, name] {
      outlasting(started)();
      order.note(name);
    };
  };
  auto first = ts::open({.name = "first"});
  first.fork(noting_cancellation("first"));
  auto second = ts::open({.name = "second"});
  second.fork(noting_cancellation("second"));
  auto third = ts::open({.name = "third"});
  third.fork(noting_cancellation("third"));
  started.wait();
  check_says(thrown<ts::structure_error>([&] { first.close(); }),
             {"first", "third", "reverse order"});
  CHECK(order.text() == "third second first");
  CHECK_THROWS_AS(second.fork(returning(1)), ts::state_error);
  CHECK_THROWS_AS(third.join(), ts::state_error);
  CHECK(ts::snapshot().empty());
}

TEST_CASE("a destructor that runs out of order complains unless an exception is unwinding") {
  sleepers slow;
  std::optional<ts::scope<>> later;
  const auto leave = [&](bool by_exception) {
    const auto earlier = ts::open();
    later.emplace().fork(slow.task());
    slow.wait_until_asleep();
    if (by_exception) throw planted_error("owner");
  };
  SUBCASE("normally") { CHECK_THROWS_AS(leave(false), ts::structure_error); }
  SUBCASE("unwinding") { CHECK_THROWS_AS(leave(true), planted_error); }
  CHECK(slow.interrupted_by(cancel_reason::closed));
}

TEST_CASE("two scopes of one owner may be forked on and joined in any order") {
  auto first = ts::open();
  auto second = ts::open();
  auto one = first.fork(returning(1));
  auto two = second.fork(returning(2));
  auto three = first.fork(returning(3));
  first.join();
  CHECK(one.get() + three.get() == 4);
  second.join();
  CHECK(two.get() == 2);
}

TEST_CASE("a subtask that leaves a scope open fails and that scope is closed") {
  sleepers slow;
  std::optional<ts::scope<>> leaked;
  auto scope = ts::open();
  auto careless = scope.fork([&] {
    leaked.emplace(ts::await_all_successful{}, ts::options{.name = "leaked"}).fork(slow.task());
    slow.wait_until_asleep();
    return 1;
  });
  const auto error = join_error(scope);
  check_says(thrown<ts::structure_error>([&] { error.rethrow_cause(); }),
             {"leaked", "left open", "Join or close"});
  CHECK(careless.state() == failed);
  CHECK(slow.interrupted_by(cancel_reason::closed));
}

TEST_CASE("a subtask that throws past an open scope fails with its own exception") {
  std::optional<ts::scope<>> leaked;
  auto scope = ts::open();
  scope.fork([&] {
    leaked.emplace();
    throw planted_error("own");
  });
  CHECK(cause_of(join_error(scope)) == "own");
  CHECK(ts::snapshot().size() == 1);
  CHECK(ts::snapshot().at(0).children.empty());
}

TEST_CASE("a closed scope may be destroyed by any thread") {
  std::optional<ts::scope<>> scope;
  ts::subtask<int> handle;
  on_another_thread([&] {
    handle = scope.emplace().fork(returning(1));
    scope->join();
    scope->close();
  });
  scope.reset();
  CHECK(handle.get() == 1);
}

int nest(int levels) {
  if (levels == 0) return 0;
  auto scope = ts::open({.name = "level"});
  auto below = scope.fork([levels] { return nest(levels - 1); });
  scope.join();
  return below.get() + 1;
}

TEST_CASE("a thousand levels of scopes work") { CHECK(nest(1000) == 1000); }

int open_without_end() {
  const auto scope = ts::open({.name = "runaway"});
  volatile char ballast[8192];
  ballast[0] = 1;
  return scope.is_cancelled() ? 0 : open_without_end() + ballast[0];
}

TEST_CASE("runaway nesting throws nesting_error and leaves nothing open") {
  check_says(thrown<ts::nesting_error>(open_without_end), {"runaway", "stack", "Nest fewer"});
  CHECK(ts::snapshot().empty());
}

TEST_CASE("join_or lets a handler give a result in place of a failure") {
  auto scope = ts::open(ts::any_successful<int>{});
  scope.fork(throwing("down"));
  CHECK(scope.join_or([](const ts::failed_error& error) {
    return cause_of(error) == "down" ? -1 : 0;
  }) == -1);
}

TEST_CASE("join_or calls its handler for nothing but a failure") {
  const auto handler = [](const ts::failed_error&) { FAIL_CHECK("the handler was called"); };
  auto fine = ts::open();
  fine.fork(returning(1));
  fine.join_or(handler);
  auto late = ts::open({.timeout = 0s});
  CHECK_THROWS_AS(late.join_or(handler), ts::timeout_error);
}

TEST_CASE("a missing join is reported in a subtask that runs while its thread is unwinding") {
  struct last_act {
    ~last_act() {
      in_subtask([this] {
        try {
          ts::open().fork([] {});
        } catch (const ts::state_error&) {
          reported = true;
        }
      });
    }
    bool& reported;
  };
  bool reported = false;
  const auto unwind = [&] {
    const last_act act{reported};
    throw planted_error("unwinding");
  };
  CHECK_THROWS_AS(unwind(), planted_error);
  CHECK(reported);
}

}  // namespace contract::closing
