// Millions of subtasks: memory follows those that are unfinished, and comes back.

#include <doctest/doctest.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <latch>
#include <stdexcept>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <vector>

#include "gauges.hpp"
#include "support/waiting.hpp"

namespace limits {
namespace {

namespace ts = taskscope;

// Each thread may keep a few pages of records.
constexpr long kept_for_reuse = 16 * mebibyte;

// Forks `count` subtasks, none of which can finish until all are queued, and then calls `leave`.
// Returns how many ran.
template <class Leave>
std::size_t queue_up(std::size_t count, Leave leave) {
  const long before = resident_bytes();
  std::latch queued(1);
  std::atomic<std::size_t> runs = 0;
  auto scope = ts::open();
  for (std::size_t index = 0; index != count; ++index) {
    scope.fork([&] {
      queued.wait();
      runs.fetch_add(1, std::memory_order_relaxed);
    });
  }
  CHECK(resident_bytes() - before < 100 * static_cast<long>(count) + kept_for_reuse);
  leave(scope, queued);
  CHECK(resident_bytes() - before < kept_for_reuse);
  return runs;
}

TEST_CASE("ten million queued subtasks all run, in 100 bytes each, and the memory comes back") {
  at_size("queued subtasks", 10'000'000, [](std::size_t count) {
    CHECK(count == queue_up(count, [](ts::scope<>& scope, std::latch& queued) {
            queued.count_down();
            scope.join();
          }));
  });
}

TEST_CASE("cancelling a long queue runs no more of it, and the memory comes back") {
  at_size("cancelled subtasks", 2'000'000, [](std::size_t count) {
    const std::size_t runs = queue_up(count, [](ts::scope<>& scope, std::latch& queued) {
      scope.cancel();
      queued.count_down();
      scope.close();
    });
    CHECK(runs < static_cast<std::size_t>(thread_count()));
  });
}

TEST_CASE("memory comes back whichever thread forked, and while that thread does nothing more") {
  constexpr std::size_t count = 1'000'000;
  const long before = resident_bytes();
  std::atomic<std::size_t> runs = 0;
  support::gate queued;
  auto scope = ts::open({.any_task_may_fork = true});
  const auto fork_and_wait = [&] {
    for (std::size_t index = 0; index != count; ++index) {
      scope.fork([&, ballast = std::array<char, 200>{}] {
        queued.hold();
        runs += ballast.size();
      });
    }
    queued.arrive();
    support::wait_until([&] { return runs == 200 * count; });
    support::wait_until_others_sleep();
    CHECK(resident_bytes() - before < kept_for_reuse);
  };
  SUBCASE("the owner") { fork_and_wait(); }
  SUBCASE("a subtask") { scope.fork(fork_and_wait); }
  scope.join();
}

TEST_CASE("the memory of kept handles comes back when they are dropped") {
  at_size("handles in a chain", 1'000'000, [](std::size_t count) {
    const long before = resident_bytes();
    {
      std::vector<ts::subtask<std::size_t>> chain;
      auto scope = ts::open();
      chain.push_back(scope.fork([] { return std::size_t{1}; }));
      while (chain.size() != count) {
        chain.push_back(scope.fork(ts::after(chain.back()), [](std::size_t n) { return n + 1; }));
      }
      scope.join();
      CHECK(chain.back().get() == count);
    }
    CHECK(resident_bytes() - before < kept_for_reuse);
  });
}

TEST_CASE("a stream under max_pending stays flat") {
  at_size("streamed subtasks", 3'000'000, [](std::size_t count) {
    const long before = resident_bytes();
    long peak = before;
    std::size_t sum = 0;
    auto scope = ts::open(ts::consume<std::size_t>([&](std::size_t value) { sum += value; }),
                          {.max_pending = 1000});
    for (std::size_t index = 0; index != count; ++index) {
      scope.fork([index] { return index; });
      if (index % 100'000 == 0) peak = std::max(peak, resident_bytes());
    }
    scope.join();
    CHECK(sum == count * (count - 1) / 2);
    CHECK(peak - before < 10 * mebibyte);
  });
}

TEST_CASE("a stream of failures stays flat, and each is counted") {
  at_size("failures", 100'000, [](std::size_t count) {
    const long before = resident_bytes();
    auto scope = ts::open(ts::await_all_or_throw{}, {.max_pending = 1000});
    for (std::size_t index = 0; index != count; ++index) {
      scope.fork([] { throw std::runtime_error("planned"); });
    }
    CHECK(resident_bytes() - before < 10 * mebibyte);
    std::size_t counted = 0;
    scope.join_or([&](const ts::failed_error& failure) { counted = failure.error_count(); });
    CHECK(counted == count);
  });
}

TEST_CASE("threads that come and go leave no memory behind") {
  at_size("passing threads", 2000, [](std::size_t count) {
    const long before = resident_bytes();
    // oneTBB frees a thread's own arena only once a worker has looked into it, and on a busy
    // machine those pile up. So where there are workers, the threads share one.
    tbb::task_arena shared;
    const auto work = [] { ts::all([] {}, [] {}); };
    for (std::size_t index = 0; index != count; ++index) {
      std::thread([&] { support::thread_limit() == 1 ? work() : shared.execute(work); }).join();
    }
    CHECK(resident_bytes() - before < kept_for_reuse);
  });
}

}  // namespace
}  // namespace limits
