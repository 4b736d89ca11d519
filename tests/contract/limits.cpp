// max_concurrency and max_pending.

#include <cstdint>

#include "prelude.hpp"

namespace contract::limits {

TEST_CASE("max_concurrency is reached and counts blocked subtasks and never blocks fork") {
  gate release;
  gate full(3);
  crowd running;
  auto scope = ts::open({.max_concurrency = 3});
  for (int index = 0; index != 200; ++index) {
    scope.fork([&] {
      running.enter();
      full.arrive();
      release.wait();
      running.leave();
    });
  }
  full.wait();
  ts::blocking(give_others_a_chance);
  release.arrive();
  scope.join();
  CHECK(running.peak() == 3);
}

TEST_CASE("max_concurrency does not limit the scopes that a subtask opens") {
  gate both(2);
  const auto meet = [&] { both.arrive_and_wait(); };
  in_subtask([&] { ts::all(meet, meet); }, {.max_concurrency = 1});
  CHECK(both.is_open());
}

TEST_CASE("max_pending bounds the subtasks that are forked and unfinished") {
  for (const std::size_t limit : {1U, 2U, 64U}) {
    lifetime callables;
    crowd pending;
    std::int64_t sum = 0;
    auto scope =
        ts::open(ts::consume<int>([&](int value) { sum += value; }), {.max_pending = limit});
    for (int value = 1; value <= 2000; ++value) {
      scope.fork([&, value, token = callables.token()] {
        pending.leave();
        return value;
      });
      pending.enter();
      if (std::cmp_greater(callables.alive(), limit)) FAIL_CHECK("too many callables are alive");
    }
    scope.join();
    CHECK(sum == 2001 * 1000);
    CHECK(std::cmp_less_equal(pending.peak(), limit));
  }
}

TEST_CASE("below max_pending fork does not wait") {
  gate release;
  auto scope = ts::open(ts::all_successful<int>{}, {.max_pending = 3});
  for (int value = 0; value != 3; ++value) scope.fork(returning_after(release, value));
  release.arrive();
  CHECK(scope.join() == std::vector{0, 1, 2});
}

TEST_CASE("a fork at max_pending goes on as soon as any one subtask has ended") {
  gate started(2);
  gate first_may_end;
  gate second_may_end;
  auto scope = ts::open({.max_pending = 2});
  for (gate* end : {&first_may_end, &second_may_end}) {
    scope.fork([&, end] {
      started.arrive();
      end->wait();
    });
  }
  started.wait();
  const std::jthread releaser([&] {
    give_others_a_chance();
    second_may_end.arrive();
  });
  scope.fork([&] { first_may_end.arrive(); });
  CHECK(second_may_end.is_open());
  scope.join();
}

TEST_CASE("cancellation frees a fork that waits at max_pending") {
  sleepers slow;
  std::atomic<int> runs = 0;
  auto scope = ts::open({.timeout = 5ms, .max_pending = 1});
  scope.fork(slow.task());
  CHECK(scope.fork(counting(runs)).state() == unavailable);
  CHECK_THROWS_AS(scope.join(), ts::timeout_error);
  CHECK(runs == 0);
}

TEST_CASE("a subtask that fork runs is no more the owner than any other") {
  auto scope = ts::open({.max_pending = 1});
  scope.fork([&] { scope.fork(returning(1)); });
  CHECK_NOTHROW(scope.fork(returning(2)));
  CHECK_THROWS_AS(join_error(scope).rethrow_cause(), ts::wrong_owner_error);
}

TEST_CASE("a fork by anyone but the owner goes through at max_pending") {
  gate release;
  auto scope = ts::open(ts::all_successful<int>{}, {.max_pending = 1, .any_task_may_fork = true});
  scope.fork([&] {
    for (int index = 0; index != 10; ++index) scope.fork(returning_after(release, 1));
    release.arrive();
    return 1;
  });
  CHECK(scope.join() == std::vector(11, 1));
}

TEST_CASE("the largest limits are as none") {
  std::atomic<int> runs = 0;
  auto scope = ts::open({.max_concurrency = SIZE_MAX, .max_pending = SIZE_MAX});
  for (int index = 0; index != 100; ++index) scope.fork(counting(runs));
  scope.join();
  CHECK(runs == 100);
}

}  // namespace contract::limits
