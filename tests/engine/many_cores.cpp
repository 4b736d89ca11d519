// What would not scale to many cores, counted on 32 threads whose subtasks sleep.

#include <doctest/doctest.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <chrono>
#include <cstdint>
#include <latch>
#include <taskscope/taskscope.hpp>
#include <thread>

#include "cancel/host_watch.hpp"
#include "os/build_mode.hpp"
#include "os/system.hpp"
#include "support/tasks.hpp"
#include "tree/thread_state.hpp"

namespace many_cores_tests {

namespace ts = taskscope;
namespace engine = taskscope::detail;
using namespace std::chrono_literals;
using namespace support;

constexpr int threads = 32;

struct counts {
  static counts now() {
    counts sum;
    for (auto* next = engine::first_known_thread(); next != nullptr; next = next->next_known) {
      sum.requests += next->requests_served.load();
      sum.remote_locks += next->lock.visits();
    }
    return sum;
  }

  std::uint32_t requests = 0;
  std::uint32_t remote_locks = 0;
};

TEST_CASE("a thief that pays stays, and takes few remote locks for each subtask") {
  constexpr unsigned subtasks = 6400;
  crowd running;
  const counts before = counts::now();
  auto scope = ts::open();
  for (unsigned index = 0; index != subtasks; ++index) {
    scope.fork([&] {
      running.enter();
      std::this_thread::sleep_for(300us);
      running.leave();
    });
  }
  scope.join();
  const std::uint32_t requests = counts::now().requests - before.requests;
  const std::uint32_t remote_locks = counts::now().remote_locks - before.remote_locks;
  MESSAGE(requests, " requests and ", remote_locks, " remote locks for ", subtasks,
          " subtasks, of which ", running.peak(), " ran at once");
  CHECK(requests < subtasks / 2);
  CHECK(remote_locks < 3 * subtasks);
}

TEST_CASE("one cancel fences once, however many threads it visits" *
          doctest::skip(engine::plain_locks_only)) {
  std::latch together(threads);
  std::latch biased(threads - 1);
  std::latch cancelled(1);
  auto scope = ts::open();
  for (int index = 1; index != threads; ++index) {
    scope.fork([&] {
      together.arrive_and_wait();
      for (int round = 0; round != 1000; ++round) ts::open().close();
      biased.count_down();
      cancelled.wait();
    });
  }
  together.arrive_and_wait();
  biased.wait();
  wait_until_others_sleep();
  const std::uint64_t before = engine::os::fence_count();
  scope.cancel();
  CHECK(engine::os::fence_count() - before == 1);
  cancelled.count_down();
  scope.join();
}

TEST_CASE("the timer polls a TBB group only for sleepers, and once for all of them") {
  std::latch together(threads);
  std::latch may_sleep(1);
  gate asleep(threads);
  tbb::task_group_context host;
  const std::jthread meter([&] {
    const std::uint64_t at_first = engine::host_poll_count();
    together.wait();
    std::this_thread::sleep_for(20ms);
    CHECK(engine::host_poll_count() == at_first);
    may_sleep.count_down();
    asleep.hold();
    const auto start = std::chrono::steady_clock::now();
    const std::uint64_t before = engine::host_poll_count();
    hold_until([&] { return engine::host_poll_count() >= before + 20; });
    // Polls are a millisecond apart at least, so a slow machine cannot make this fail.
    CHECK(std::chrono::steady_clock::now() - start >= 19ms);
    host.cancel_group_execution();
  });
  const auto request = [&](int /*index*/) {
    auto scope = ts::open();
    scope.fork([&] {
      together.count_down();
      may_sleep.wait();
      asleep.arrive();
      ts::this_task::sleep_for(24h);
    });
    join_error<ts::cancelled_error>(scope);
  };
  tbb::parallel_for(0, threads, request, tbb::simple_partitioner(), host);
}

}  // namespace many_cores_tests
