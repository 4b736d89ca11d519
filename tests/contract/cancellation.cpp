// Where a cancellation goes, and what it does there.

#include "prelude.hpp"

namespace contract::cancellation {

TEST_CASE("the first cause decides how join ends") {
  std::stop_source stop;
  auto scope = ts::open({.stop = stop.get_token()});
  const auto join_late = [&] { scope.join_until(steady_clock::now() - 1h); };
  SUBCASE("cancel") {
    scope.cancel();
    stop.request_stop();
    CHECK_NOTHROW(join_late());
  }
  SUBCASE("the joiner") {
    scope.fork(throwing("first"));
    wait_until([&] { return scope.is_cancelled(); });
    stop.request_stop();
    CHECK_THROWS_AS(join_late(), ts::failed_error);
  }
  SUBCASE("the stop token") {
    stop.request_stop();
    scope.cancel();
    CHECK(thrown<ts::cancelled_error>(join_late).reason() == cancel_reason::stop_token);
  }
}

TEST_CASE("a scope keeps its own result if it was cancelled before the scope around it") {
  int winner = 0;
  auto outer = ts::open();
  outer.fork([&] {
    auto race = ts::open(ts::any_successful<int>{});
    race.fork(returning(5));
    wait_until([&] { return race.is_cancelled(); });
    outer.cancel();
    winner = race.join();
  });
  outer.join();
  CHECK(winner == 5);
}

TEST_CASE("what happens after join does not cancel the scope") {
  std::stop_source stop;
  auto scope = ts::open({.stop = stop.get_token()});
  auto done = scope.fork(returning(1));
  scope.join();
  stop.request_stop();
  scope.close();
  CHECK_FALSE(scope.is_cancelled());
  CHECK(done.get() == 1);
}

TEST_CASE("subtasks that have not started never run") {
  gate started;
  std::atomic<int> runs = 0;
  auto scope = ts::open({.max_concurrency = 1});
  scope.fork(outlasting(started));
  for (int index = 0; index != 1000; ++index) scope.fork(counting(runs));
  started.wait();
  scope.cancel();
  auto afterwards = scope.fork(counting(runs));
  scope.join();
  CHECK(runs == 0);
  CHECK(afterwards.state() == unavailable);
}

TEST_CASE("a stop token that is already stopped lets nothing run") {
  std::atomic<int> runs = 0;
  std::stop_source stop;
  stop.request_stop();
  auto scope = ts::open({.stop = stop.get_token()});
  CHECK(scope.is_cancelled());
  scope.fork(counting(runs));
  CHECK_THROWS_AS(scope.join(), ts::cancelled_error);
  CHECK(runs == 0);
}

TEST_CASE("a running subtask sees cancellation through all of this_task") {
  in_cancelled_subtask([] {
    CHECK(this_task::is_cancelled());
    CHECK(this_task::stop_token().stop_requested());
    CHECK(thrown<ts::cancelled_error>(this_task::throw_if_cancelled).reason() ==
          cancel_reason::requested);
    CHECK_THROWS_AS(this_task::sleep_for(0s), ts::cancelled_error);
    CHECK_THROWS_AS(this_task::sleep_until(steady_clock::time_point::max()), ts::cancelled_error);
  });
}

TEST_CASE("outside any scope a task is never cancelled and has no deadline") {
  const auto check = [] {
    CHECK_FALSE(this_task::is_cancelled());
    CHECK_FALSE(this_task::stop_token().stop_requested());
    CHECK_FALSE(this_task::deadline().has_value());
    this_task::throw_if_cancelled();
    this_task::sleep_for(1us);
  };
  check();
  in_cancelled_subtask([&] { on_another_thread(check); });
}

TEST_CASE("a stop callback may use the library") {
  gate registered;
  gate called;
  auto scope = ts::open();
  scope.fork([&](const std::stop_token& token) {
    const std::stop_callback callback(token, [&] {
      scope.cancel();
      CHECK(scope.stop_token().stop_possible());
      CHECK(ts::snapshot().size() == 1);
      called.arrive();
    });
    registered.arrive();
    called.wait();
  });
  registered.wait();
  scope.cancel();
  scope.join();
}

TEST_CASE("a TBB algorithm runs to its end in a subtask that was cancelled alone") {
  gate started;
  int steps = 0;
  auto scope = ts::open();
  auto unwanted = scope.fork([&] {
    outlasting(started)();
    steps = count_steps_of_parallel_for();
  });
  started.wait();
  unwanted.cancel();
  scope.join();
  CHECK(steps == 1000);
}

void sleep_in_tree(sleepers& slow, int depth) {
  if (depth == 0) {
    slow.sleep();
    return;
  }
  auto scope = ts::open(ts::await_all{});
  for (int child = 0; child != 2; ++child) scope.fork([&] { sleep_in_tree(slow, depth - 1); });
  CHECK(join_error<ts::cancelled_error>(scope).reason() == cancel_reason::joiner);
}

TEST_CASE("cancellation reaches every depth and says where it began") {
  sleepers slow(16);
  auto scope = ts::open();
  scope.fork([&] { sleep_in_tree(slow, 4); });
  slow.wait_until_asleep();
  scope.fork(throwing("root"));
  CHECK(errors_of(join_error(scope)) == "root");
  CHECK(slow.interrupted_by(cancel_reason::joiner));
}

TEST_CASE("a scope opened after the cancellation is born cancelled") {
  std::atomic<int> runs = 0;
  in_cancelled_subtask([&] {
    auto late = ts::open(ts::collect<int>{});
    CHECK(late.is_cancelled());
    CHECK(late.stop_token().stop_requested());
    late.fork(counting(runs));
    CHECK(join_error<ts::cancelled_error>(late).reason() == cancel_reason::requested);
  });
  CHECK(runs == 0);
}

TEST_CASE("a cancellation that races with the opening of scopes is never lost") {
  for (int round = 0; round != 100; ++round) {
    sleepers slow;
    std::atomic<bool> started = false;
    auto scope = ts::open();
    scope.fork([&] {
      started = true;
      in_subtask([&] { sleep_in_scope(slow); });
    });
    scope.fork([&] {
      while (!started) std::this_thread::yield();
      scope.cancel();
    });
    scope.join();
    CHECK(scope.is_cancelled());
  }
}

TEST_CASE("cancellation does not travel upward") {
  auto scope = ts::open();
  auto parent = scope.fork([] {
    in_cancelled_subtask([] {});
    CHECK_FALSE(this_task::is_cancelled());
    return count_steps_of_parallel_for();
  });
  scope.join();
  CHECK(parent.get() == 1000);
  CHECK_FALSE(scope.is_cancelled());
}

TEST_CASE("an owner is not inside the scope that it opened") {
  auto first = ts::open({.timeout = 1h});
  first.cancel();
  CHECK_FALSE(this_task::is_cancelled());
  CHECK_FALSE(this_task::deadline().has_value());
  CHECK(count_steps_of_parallel_for() == 1000);
  in_subtask([] { CHECK_FALSE(this_task::deadline().has_value()); });
  first.join();
}

TEST_CASE("a second scope inherits what the first inherited") {
  auto outer = ts::open();
  outer.fork([&] {
    const auto first = ts::open();
    const auto second = ts::open();
    outer.cancel();
    CHECK(first.is_cancelled());
    CHECK(second.is_cancelled());
  });
  outer.join();
}

TEST_CASE("a value returned after cancellation is destroyed and not delivered") {
  lifetime value;
  auto scope = ts::open();
  auto late = scope.fork([&] {
    scope.cancel();
    return value.token();
  });
  scope.join();
  CHECK(late.state() == unavailable);
  CHECK(value.alive() == 0);
}

TEST_CASE("shielded code is out of reach of cancellation and deadlines") {
  in_subtask(
      [] {
        in_cancelled_subtask([] {
          const ticket steps = ts::shielded([] {
            CHECK_FALSE(this_task::is_cancelled());
            CHECK_FALSE(this_task::stop_token().stop_requested());
            in_subtask([] { CHECK_FALSE(this_task::deadline().has_value()); });
            this_task::sleep_for(1us);
            return ticket(count_steps_of_parallel_for());
          });
          CHECK(*steps.number == 1000);
          CHECK_THROWS_AS(ts::shielded(throwing("passes")), planted_error);
          CHECK(this_task::is_cancelled());
          CHECK(this_task::deadline().has_value());
        });
      },
      {.timeout = 1h});
}

TEST_CASE("a cancellation that arrives meanwhile passes by a shielded scope") {
  auto outer = ts::open();
  int steps = 0;
  outer.fork([&] {
    ts::shielded([&] {
      in_subtask([&] {
        outer.cancel();
        steps = count_steps_of_parallel_for();
      });
      CHECK_THROWS_AS(ts::open({.timeout = 0s}).join(), ts::timeout_error);
    });
  });
  outer.join();
  CHECK(steps == 1000);
}

TEST_CASE("a scope may be stopped by the token of the scope around it or by its own subtask") {
  sleepers slow(2);
  std::stop_source stop;
  auto outer = ts::open({.stop = stop.get_token()});
  outer.fork([&] { in_subtask(slow.task(), {.stop = outer.stop_token()}); });
  outer.fork([&] { in_subtask(slow.task(), {.stop = this_task::stop_token()}); });
  slow.wait_until_asleep();
  outer.fork([&] { stop.request_stop(); });
  CHECK_THROWS_AS(outer.join(), ts::cancelled_error);
  CHECK(slow.interrupted_by(cancel_reason::stop_token));
}

}  // namespace contract::cancellation
