// More sleepers than there can be spare threads.

#include <doctest/doctest.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <latch>
#include <ranges>
#include <stop_token>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <utility>

#include "gauges.hpp"
#include "support/tasks.hpp"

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

TEST_CASE("joiners that sleep do not count against the 1,024 waits") {
  constexpr int count = 600;
  std::latch everyone(count);
  ts::for_each(std::views::iota(0, count), [&](int /*index*/) {
    std::latch second_began(1);
    ts::all([&] { ts::blocking([&] { second_began.wait(); }); },
            [&] {
              second_began.count_down();
              ts::blocking([&] { everyone.arrive_and_wait(); });
            });
  });
  CHECK(everyone.try_wait());
}

TEST_CASE("a request that found no spare thread gets one when another's wait ends") {
  std::atomic<long> asleep = 0;
  std::atomic<int> guests = 0;
  std::jthread burst([&](const std::stop_token& stop) {
    auto scope = ts::open({.stop = stop});
    for (std::size_t index = 0; index != sleeper_count; ++index) {
      scope.fork([&] {
        ++asleep;
        ts::this_task::sleep_for(24h);
      });
    }
    CHECK_THROWS_AS(scope.join(), ts::cancelled_error);
  });
  support::hold_until([&] { return asleep > most_spares; });
  support::wait_until_others_sleep();
  // No worker comes to this arena, so only spare threads can bring the guests together.
  tbb::task_arena(1).execute([&] {
    ts::for_each(std::views::iota(0, 3), [&](int /*guest*/) {
      support::wait_until([&, is_first = ++guests == 1] {
        if (is_first) burst.request_stop();
        return guests == 3;
      });
    });
  });
  CHECK(guests == 3);
}

TEST_CASE("sleepers that wake together take turns on the cores") {
  constexpr int count = 400;
  std::latch together(count);
  support::crowd computing;
  ts::for_each(std::views::iota(0, count), [&](int /*index*/) {
    ts::blocking([&] { together.arrive_and_wait(); });
    computing.enter();
    // On busy cores these yields could take seconds, and nobody is held back that long.
    const auto limit = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    for (int step = 0; step != 200 && std::chrono::steady_clock::now() < limit; ++step) {
      std::this_thread::yield();
    }
    computing.leave();
  });
  // On a busy machine turns run out, and then a few more begin.
  CHECK(computing.peak() < count / 4);
}

TEST_CASE("spare threads leave no pile of arenas for a worker that is busy" *
          support::needs_threads(2)) {
  support::gate busy;
  support::gate released;
  tbb::task_group other;
  other.run([&] {
    busy.arrive();
    released.hold();
  });
  busy.hold();
  const long before = resident_bytes();
  for (int round = 0; round != 4000; ++round) {
    std::latch together(2);
    const auto meet = [&] { ts::blocking([&] { together.arrive_and_wait(); }); };
    ts::all(meet, meet);
  }
  CHECK(resident_bytes() - before < 4 * mebibyte);
  released.arrive();
  other.wait();
}

TEST_CASE("scopes that give up on a full arena leave at most 256 threads waiting for it") {
  tbb::task_arena arena(2);
  const auto keeps_a_reference = ts::open({.arena = &arena});
  support::gate inside(2);
  support::gate dismissed;
  const auto occupy = [&] {
    arena.execute([&] {
      inside.arrive();
      dismissed.hold();
    });
  };
  const std::jthread first(occupy);
  const std::jthread second(occupy);
  inside.hold();
  std::atomic<int> closed = 0;
  const std::jthread requests([&] {
    for (; closed != 1000; ++closed) {
      // Its joiner sends a thread at once, unless the deadline has passed already.
      auto scope = ts::open(ts::collect<>{}, {.arena = &arena});
      scope.fork([] {});
      scope.join_until(std::chrono::steady_clock::now() + 1ms);
    }
  });
  support::hold_until([&] { return closed >= 256; });
  for (int before = 0; std::exchange(before, closed) != closed;) std::this_thread::sleep_for(100ms);
  CHECK(closed < 1000);
  dismissed.arrive();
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
