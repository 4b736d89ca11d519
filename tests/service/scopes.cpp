// Scopes, graphs, hooks and forms work inside a request as they do outside.

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <numeric>

#include "prelude.hpp"

namespace services::scopes {

// Runs `body` as three requests at once, on one core and then on three.
void in_requests(const std::function<void()>& body) {
  for (const std::size_t concurrency : {1U, 3U}) {
    CAPTURE(concurrency);
    ts::service service({.concurrency = concurrency});
    for (const auto& request : {service.submit(body), service.submit(body), service.submit(body)}) {
      CHECK_NOTHROW(request.get());
    }
  }
}

int fibonacci(int number) {
  if (number < 2) return number;
  const auto [left, right] =
      ts::all([=] { return fibonacci(number - 1); }, [=] { return fibonacci(number - 2); });
  return left + right;
}

TEST_CASE("scopes nest inside a request") {
  in_requests([] { CHECK(fibonacci(13) == 233); });
}

TEST_CASE("a failure in a request's scope cancels its siblings, and names the request") {
  sleepers nap;
  ts::service service({.concurrency = 1});
  const auto request = service.submit({.name = "query"}, [&] {
    auto scope = ts::open({.name = "shards"});
    scope.fork(nap.task());
    scope.fork([&] {
      nap.wait_until_asleep();
      throw planted_error("bad");
    });
    scope.join();
  });
  check_says(thrown<ts::failed_error>([&] { request.get(); }), {"query/shards", "bad"});
  CHECK(nap.interrupted_by(cancel_reason::joiner));
}

TEST_CASE("a request that leaves a scope open fails, and the scope is closed") {
  std::unique_ptr<ts::scope<>> left_open;
  ts::service service;
  const auto request = service.submit([&] { left_open = std::make_unique<ts::scope<>>(); });
  CHECK_THROWS_AS(request.get(), ts::structure_error);
  CHECK(ts::snapshot().empty());
}

TEST_CASE("subtasks on other threads see the request's deadline, name and scoped values") {
  const ts::scoped_value<int> user;
  const auto due = steady_clock::now() + 1h;
  const auto look_around = [&] {
    CHECK(user.get() == 7);
    CHECK((this_task::deadline() == due - 1min));
    CHECK(this_task::scope_path() == "query/shards");
  };
  ts::service service;
  const auto request = service.submit({.name = "query", .deadline = due}, [&] {
    user.with(7, [&] {
      auto scope = ts::open({.name = "shards", .reserve = 1min});
      wait_for_result(scope.fork(look_around));
      scope.fork([&] { tbb::parallel_for(0, 8, ts::inherit([&](int) { look_around(); })); });
      scope.join();
    });
  });
  request.get();
}

TEST_CASE("a request's scope with an arena runs its subtasks there") {
  tbb::task_arena arena(5);
  in_requests([&] {
    ts::for_each({.arena = &arena}, std::vector<int>(6), [](int /*element*/) {
      CHECK(tbb::this_task_arena::max_concurrency() == 5);
      this_task::yield();
      CHECK(std::get<0>(ts::all(tbb::this_task_arena::max_concurrency, returning(1))) == 5);
    });
  });
}

TEST_CASE("a request's scope with threads gives each subtask its own") {
  in_requests([] {
    gate all(3);
    const std::thread::id owner = std::this_thread::get_id();
    const auto meet = [&] {
      CHECK(std::this_thread::get_id() != owner);
      all.arrive();
      all.hold();
      gate pair(2);
      ts::all([&] { pair.arrive_and_wait(); }, [&] { pair.arrive_and_wait(); });
    };
    ts::all({.threads = ts::named_threads("own")}, meet, meet, meet);
  });
}

TEST_CASE("a request's scope reaches its max_concurrency, and keeps to it") {
  in_requests([] {
    crowd running;
    gate pair(2);
    auto scope = ts::open({.max_concurrency = 2});
    for (int index = 0; index != 8; ++index) {
      scope.fork([&] {
        running.enter();
        pair.arrive_and_wait();
        this_task::sleep_for(50us);
        running.leave();
      });
    }
    scope.join();
    CHECK(running.peak() == 2);
  });
}

TEST_CASE("a request's scope keeps to its max_pending") {
  in_requests([] {
    std::atomic<int> finished = 0;
    auto scope = ts::open({.max_pending = 3});
    for (int forked = 1; forked <= 12; ++forked) {
      scope.fork([&] {
        this_task::sleep_for(20us);
        ++finished;
      });
      CHECK(forked - finished <= 3);
    }
    scope.join();
  });
}

TEST_CASE("a request's join waits for what its subtasks fork") {
  in_requests([] {
    std::atomic<int> visits = 0;
    gate leaves(8);
    std::function<void(int)> visit;
    auto scope = ts::open({.any_task_may_fork = true});
    visit = [&](int depth) {
      ++visits;
      if (depth == 3) return leaves.arrive_and_wait();
      for (int child = 0; child != 2; ++child) scope.fork([&, depth] { visit(depth + 1); });
    };
    scope.fork([&] { visit(0); });
    scope.join();
    CHECK(visits == 15);
  });
}

TEST_CASE("a task graph inside a request passes its results along") {
  in_requests([] {
    gate both(2);
    const auto meet_and_double = [&](int value) {
      both.arrive_and_wait();
      return 2 * value;
    };
    auto scope = ts::open();
    auto top = scope.fork(returning(3));
    auto left = scope.fork(ts::after(top), meet_and_double);
    auto right = scope.fork(ts::after(top), meet_and_double);
    auto bottom = scope.fork(ts::after(left, right), [](int a, int b) { return a + b; });
    scope.join();
    CHECK(bottom.get() == 12);
  });
}

TEST_CASE("hooks inside a request run one at a time, though they yield and wait") {
  in_requests([] {
    crowd hooks;
    int sum = 0;
    auto scope = ts::open(ts::consume<int>([&](int value) {
      hooks.enter();
      this_task::yield();
      this_task::sleep_for(20us);
      sum += value;
      hooks.leave();
    }));
    for (int value = 1; value <= 10; ++value) scope.fork(returning(value));
    scope.join();
    CHECK(sum == 55);
    CHECK(hooks.peak() == 1);
  });
}

TEST_CASE("the one-line forms work inside a request") {
  std::vector<int> numbers(100);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto same = [](int number) { return number; };
  const auto never_ends = [] {
    this_task::sleep_for(patience);
    return 0;
  };
  in_requests([&] {
    CHECK(ts::map(numbers, same) == numbers);
    std::atomic<int> sum = 0;
    ts::for_each(numbers, [&](int number) { sum += number; });
    CHECK(sum == 4950);
    CHECK(ts::any(never_ends, returning(7)) == 7);
    CHECK(ts::hedge(100us, 2, [&](auto attempt) { return attempt == 0 ? never_ends() : 7; }) == 7);
    CHECK_THROWS_AS(ts::within({.timeout = 100us}, never_ends), ts::timeout_error);
  });
}

TEST_CASE("cancelling a request cuts short only the TBB algorithms that asked for it") {
  ts::service service;
  std::atomic<int> steps = 0;
  const auto request = service.submit([&] {
    const auto cancel_and_wait = [&](int /*index*/) {
      service.cancel();
      hold_until(tbb::is_current_task_group_canceling);
    };
    CHECK_THROWS_AS(ts::interruptible([&] { tbb::parallel_for(0, 1000, cancel_and_wait); }),
                    ts::cancelled_error);
    tbb::parallel_for(0, 1000, [&](int /*index*/) { ++steps; });
  });
  CHECK(reason_of(request) == cancel_reason::requested);
  CHECK(steps == 1000);
}

}  // namespace services::scopes
