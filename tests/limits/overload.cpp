// Ten times the requests that a service can serve. One in 50 is large.

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <taskscope/service.hpp>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <vector>

#include "gauges.hpp"
#include "support/tasks.hpp"

namespace limits::overload {

namespace ts = taskscope;
using namespace std::chrono_literals;
using namespace support;
using std::chrono::steady_clock;

constexpr auto subtask_length = 100us;
constexpr int small_subtasks = 4;
constexpr int large_subtasks = 100;
constexpr std::size_t large_every = 50;
constexpr auto mean_length =
    subtask_length * ((large_every - 1) * small_subtasks + large_subtasks) / large_every;

// Of processor time, so that the work is no less when threads outnumber cores.
void compute() {
  const auto used = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  for (const auto end = used() + subtask_length; used() < end;) {
  }
}

void fan_out(int subtasks) {
  auto scope = ts::open();
  for (int index = 0; index != subtasks; ++index) scope.fork(compute);
  scope.join();
}

double milliseconds_since(steady_clock::time_point start) {
  return std::chrono::duration<double, std::milli>(steady_clock::now() - start).count();
}

// Returns once several small requests in a row have been answered quickly, or all else has ended.
void wait_for_low_latency(ts::service& service) {
  for (int quick = 0; quick != 5 && service.stats().queued + service.stats().running != 0;) {
    try {
      const bool is_quick = service.submit([] { fan_out(small_subtasks); }).wait_for(5ms);
      quick = is_quick ? quick + 1 : 0;
    } catch (const ts::rejected_error&) {
      quick = 0;
    }
    if (quick == 0) std::this_thread::sleep_for(5ms);
  }
}

struct trial {
  std::chrono::seconds length;
  std::size_t max_running;
  std::size_t max_queued;
  steady_clock::duration timeout = steady_clock::duration::max();
};

void overload(const trial& plan) {
  const std::size_t cores = thread_limit();
  const steady_clock::duration gap = steady_clock::duration(mean_length) / (10 * cores);
  const auto offered = static_cast<std::size_t>(plan.length / gap);
  std::vector<bool> is_accepted(offered);
  std::vector<std::atomic<std::uint8_t>> answers(offered);
  lifetime captures;
  ts::service service(
      {.concurrency = cores, .max_running = plan.max_running, .max_queued = plan.max_queued});

  const long bytes_before = resident_bytes();
  const long threads_before = thread_count();
  long peak_bytes = 0;
  long peak_threads = 0;
  int peak_requests = 0;
  const auto start = steady_clock::now();
  for (std::size_t index = 0; index != offered; ++index) {
    if (index % 32 == 0) std::this_thread::sleep_until(start + gap * index);
    if (index % 4096 == 0) {
      peak_bytes = std::max(peak_bytes, resident_bytes() - bytes_before);
      peak_threads = std::max(peak_threads, thread_count() - threads_before);
    }
    peak_requests = std::max(peak_requests, captures.alive());
    try {
      const int subtasks = index % large_every == 0 ? large_subtasks : small_subtasks;
      service.submit(
          {.timeout = plan.timeout}, [subtasks, held = captures.token()] { fan_out(subtasks); },
          [&calls = answers[index]](const ts::outcome<void>& /*ended*/) { ++calls; });
      is_accepted[index] = true;
    } catch (const ts::rejected_error&) {  // NOLINT(bugprone-empty-catch): the service counts it
    }
  }
  const double offering = milliseconds_since(start);
  const auto end = steady_clock::now();
  const ts::service_stats stats = service.stats();
  wait_for_low_latency(service);
  const double recovery = milliseconds_since(end);
  hold_until([&] { return service.stats().queued + service.stats().running == 0; });
  const double emptying = milliseconds_since(end);
  service.drain();

  std::printf(
      "%zu requests in %.0f ms: %ju succeeded, %ju timed out, %ju refused. At the peak %d "
      "requests, %ld more threads and %ld more MiB. Small requests were quick again after %.0f ms, "
      "and the service was empty after %.0f ms.\n",
      offered, offering, std::uintmax_t{stats.succeeded}, std::uintmax_t{stats.timed_out},
      std::uintmax_t{stats.rejected}, peak_requests, peak_threads, peak_bytes / mebibyte, recovery,
      emptying);
  std::size_t misanswered = 0;
  for (std::size_t index = 0; index != offered; ++index) {
    if (answers[index] != (is_accepted[index] ? 1 : 0)) ++misanswered;
  }
  CHECK(misanswered == 0);
  CHECK(captures.alive() == 0);
  CHECK(service.stats().failed + service.stats().cancelled == 0);
  CHECK(service.stats().rejected + service.stats().timed_out > 0);
  CHECK(static_cast<std::size_t>(peak_requests) <= plan.max_running + plan.max_queued);
  // Each running request has a thread, and may have a helper that has given way too.
  const auto most_threads = static_cast<long>(2 * plan.max_running + 32);
  CHECK(peak_threads <= most_threads);
  CHECK(peak_bytes <=
        8 * mebibyte + most_threads * mebibyte / 8 + static_cast<long>(plan.max_queued) * 2048);
}

TEST_CASE("a second of overload is bounded by the queue, and every request is answered once") {
  overload({.length = 1s, .max_running = 32, .max_queued = 500});
}

TEST_CASE("a second of overload with deadlines is bounded, and every request is answered once") {
  overload({.length = 1s, .max_running = 32, .max_queued = 5000, .timeout = 50ms});
}

TEST_CASE("scopes that no helper has time for leave nothing behind in their request") {
  ts::service service({.concurrency = 1});
  const auto growth = service.submit([] {
    const long before = resident_bytes();
    for (int round = 0; round != 200'000; ++round) {
      auto older = ts::open();
      older.fork([] {});
      ts::all([] {});
      older.join();
    }
    return resident_bytes() - before;
  });
  CHECK(growth.get() < 2 * mebibyte);
}

TEST_CASE("a minute of overload without deadlines" * doctest::skip()) {
  overload({.length = 1min, .max_running = ts::service_options{}.max_running, .max_queued = 1000});
}

TEST_CASE("a minute of overload with deadlines" * doctest::skip()) {
  const ts::service_options usual;
  overload({.length = 1min,
            .max_running = usual.max_running,
            .max_queued = usual.max_queued,
            .timeout = 50ms});
}

}  // namespace limits::overload
