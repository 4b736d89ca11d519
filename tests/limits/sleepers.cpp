// More sleepers than there can be spare threads.

#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <utility>

#include "gauges.hpp"

namespace limits {
namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;

constexpr std::size_t sleeper_count = 2000;
constexpr long most_spares = 1024;

// Forks sleepers, and cancels them once `awaited` are asleep. Returns how many threads there were.
long wake_sleepers(ts::options settings, std::size_t count, long awaited) {
  std::atomic<long> started = 0;
  std::atomic<long> woken = 0;
  auto scope = ts::open(std::move(settings));
  for (std::size_t index = 0; index != count; ++index) {
    scope.fork([&] {
      ++started;
      try {
        ts::this_task::sleep_for(24h);
      } catch (const ts::cancelled_error&) {
        ++woken;
      }
    });
  }
  while (started < awaited) ts::this_task::sleep_for(1ms);
  // Any more that can start get their chance.
  for (long before = 0; std::exchange(before, started) != started;) ts::this_task::sleep_for(50ms);
  const long threads = thread_count();
  scope.close();
  CHECK(woken == started);
  return threads;
}

TEST_CASE("2,000 sleepers get at most 1,024 spare threads, which leave again") {
  constexpr long others = 8;  // the timer, TBB's workers and the like
  const long before = thread_count();
  CHECK(wake_sleepers({}, sleeper_count, most_spares) <= before + most_spares + others);
  while (thread_count() > before + others) std::this_thread::sleep_for(50ms);
}

TEST_CASE("sleepers overlap up to that number, and a cancellation wakes them all") {
  at_size("sleepers on spare threads", 1000,
          [](std::size_t count) { wake_sleepers({}, count, static_cast<long>(count)); });
}

TEST_CASE("2,000 sleepers with a thread each all overlap, and a cancellation wakes them all") {
  at_size("sleepers on their own threads", sleeper_count, [](std::size_t count) {
    wake_sleepers({.threads = ts::named_threads("sleeper")}, count, static_cast<long>(count));
  });
}

TEST_CASE("2,000 short sleepers all finish") {
  at_size("short sleepers", sleeper_count, [](std::size_t count) {
    std::atomic<std::size_t> finished = 0;
    auto scope = ts::open();
    for (std::size_t index = 0; index != count; ++index) {
      scope.fork([&] {
        ts::this_task::sleep_for(100ms);
        ++finished;
      });
    }
    scope.join();
    CHECK(finished == count);
  });
}

}  // namespace
}  // namespace limits
