// Waiting is free. Times would make these tests flaky, so they count how often threads wake, and
// require that all are asleep in between.

#include <doctest/doctest.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_group.h>
#include <sys/resource.h>

#include <atomic>
#include <chrono>
#include <concepts>
#include <latch>
#include <ranges>
#include <stop_token>
#include <taskscope/service.hpp>
#include <taskscope/taskscope.hpp>
#include <thread>

#include "gauges.hpp"
#include "support/tasks.hpp"

namespace limits::idleness {

namespace ts = taskscope;
using namespace std::chrono_literals;
using namespace support;

long sleeps_of(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return usage.ru_nvcsw;
}

// Compares all other threads with this one, which naps for 2 ms at a time.
double wakeups_per_nap() {
  constexpr int naps = 100;
  for (int round = 0; round != 10; ++round) {
    wait_until_others_sleep();
    give_others_a_chance();
  }
  const long threads = thread_count();
  const auto start = std::chrono::steady_clock::now();
  const long before = sleeps_of(RUSAGE_SELF) - sleeps_of(RUSAGE_THREAD);
  for (int nap = 0; nap != naps; ++nap) give_others_a_chance();
  const long count = sleeps_of(RUSAGE_SELF) - sleeps_of(RUSAGE_THREAD) - before;
  if (thread_count() < threads) return wakeups_per_nap();  // an earlier test's have just ended
  return static_cast<double>(count) /
         static_cast<double>((std::chrono::steady_clock::now() - start) / 2ms);
}

// Runs `work` on another thread, and measures once `waiting` is open. Then it stops the token.
template <std::invocable<const std::stop_token&> Work>
double wakeups_during(const gate& waiting, Work work) {
  const std::jthread owner(
      [&](const std::stop_token& stop) { CHECK_THROWS_AS(work(stop), ts::cancelled_error); });
  waiting.hold();
  return wakeups_per_nap();
}

void sleep_for_good(gate& asleep) {
  asleep.arrive();
  ts::this_task::sleep_for(24h);
}

TEST_CASE("1,000 sleepers do not wake, and in a plain TBB task only the timer does") {
  gate asleep(1000);
  const auto sleep_all = [&](const std::stop_token& stop) {
    ts::for_each({.stop = stop}, std::views::iota(0, 1000), [&](int) { sleep_for_good(asleep); });
  };
  SUBCASE("on a thread") { CHECK(wakeups_during(asleep, sleep_all) < 0.5); }
  SUBCASE("in a task") {
    CHECK(wakeups_during(asleep, [&](const std::stop_token& stop) {
            tbb::task_group().run_and_wait([&] { sleep_all(stop); });
          }) < 3);
  }
}

TEST_CASE("a service that has served its requests does not wake") {
  ts::service service;
  const auto nap = [] { ts::this_task::sleep_for(100us); };
  for (int index = 0; index != 8; ++index) {
    service.submit({.timeout = 24h}, [nap] { ts::all(nap, nap); }).get();
  }
  CHECK(wakeups_per_nap() < 0.5);
}

TEST_CASE("a service with 1,000 sleeping requests, and more queued behind them, does not wake") {
  gate asleep(1000);
  ts::service service({.max_running = 1000});
  for (int index = 0; index != 1100; ++index) {
    service.submit({.timeout = 48h}, [&] { sleep_for_good(asleep); });
  }
  asleep.hold();
  CHECK(wakeups_per_nap() < 0.5);
}

TEST_CASE("100 subtasks behind a blocked hook do not wake") {
  constexpr int count = 100;
  std::latch together(count);
  gate finishing(count);
  CHECK(wakeups_during(finishing, [&](const std::stop_token& stop) {
          const auto blocked = [](int /*value*/) { ts::this_task::sleep_for(24h); };
          auto scope = ts::open(ts::consume<int>(blocked), {.stop = stop});
          for (int index = 0; index != count; ++index) {
            scope.fork([&] {
              ts::blocking([&] { together.arrive_and_wait(); });
              finishing.arrive();
              return 1;
            });
          }
          scope.join();
        }) < 0.5);
}

void nest_on_threads(int levels, gate& asleep) {
  if (levels == 0) return sleep_for_good(asleep);
  ts::all({.threads = ts::named_threads("level")}, [&] { nest_on_threads(levels - 1, asleep); });
}

TEST_CASE("1,000 nested joiners do not wake") {
  gate asleep;
  CHECK(wakeups_during(asleep, [&](const std::stop_token& stop) {
          ts::within({.stop = stop}, [&] { nest_on_threads(1000, asleep); });
        }) < 0.5);
}

TEST_CASE("a joiner sleeps though its subtask has run an algorithm and other tasks are queued" *
          needs_threads(2)) {
  gate started;
  std::latch released(1);
  const std::jthread owner([&] {
    tbb::task_arena(2, 1, tbb::task_arena::priority::high).execute([&] {
      auto scope = ts::open();
      scope.fork([&] {
        tbb::parallel_for(0, 2, [](int /*index*/) {});
        started.arrive();
        released.wait();
      });
      started.hold();
      tbb::task_group other;
      other.run([] {});
      scope.join();
      other.wait();
    });
  });
  started.hold();
  std::this_thread::sleep_for(100ms);  // for the joiner's rests to grow
  CHECK(wakeups_per_nap() < 1);
  released.count_down();
}

}  // namespace limits::idleness
