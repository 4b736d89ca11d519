#pragma once

// The vocabulary of these tests. Each topic has a namespace of its own inside `services`.

#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <taskscope/service.hpp>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "support/tasks.hpp"

namespace services {

namespace ts = taskscope;
namespace this_task = taskscope::this_task;
using namespace std::chrono_literals;
using namespace support;
using std::chrono::steady_clock;
using ts::cancel_reason;
using ts::priority;
using enum ts::subtask_state;

/// Keeps this thread computing.
inline void compute_for(steady_clock::duration time) {
  const auto end = steady_clock::now() + time;
  while (steady_clock::now() < end) {
  }
}

/// Waits without ever sleeping. A service gives the core of a sleeping thread to another.
template <std::predicate Condition>
void stay_busy_until(Condition holds) {
  const auto limit = steady_clock::now() + patience;
  while (!holds()) {
    if (steady_clock::now() > limit) {
      FAIL_CHECK("what the test waited for never happened");
      return;
    }
    std::this_thread::yield();
  }
}

/// For the bodies of a TBB algorithm, to which oneTBB may be slow to bring a worker on a busy
/// machine. Returns whether all of them arrived within a short while.
inline bool try_to_meet(gate& all) {
  all.arrive();
  const auto limit = steady_clock::now() + 100ms;
  stay_busy_until([&] { return all.is_open() || steady_clock::now() > limit; });
  return all.is_open();
}

/// For a rule that gives way when a thread loses its processor for milliseconds, as any may on a
/// busy machine. Returns whether `attempt` came true `count` times in a row, sooner or later.
inline bool holds_in_a_row(int count, const std::function<bool()>& attempt) {
  const auto limit = steady_clock::now() + patience;
  for (int streak = 0; streak != count; streak = attempt() ? streak + 1 : 0) {
    if (steady_clock::now() > limit) return false;
  }
  return true;
}

/// A service whose only core, and only place for a request, is taken until open() by one that
/// ignores cancellation. So whatever is submitted stays in the queue.
class jammed_service : public ts::service {
 public:
  explicit jammed_service(std::size_t max_queued = 0)
      : service({.name = "jammed", .concurrency = 1, .max_running = 1, .max_queued = max_queued}) {
    submit({.name = "jam"}, [this] {
      started_.arrive();
      stay_busy_until([this] { return opened_.is_open(); });
    });
    started_.hold();
  }

  ~jammed_service() {
    open();
    drain();
  }

  void open() { opened_.arrive(); }

 private:
  gate started_;
  gate opened_;
};

/// Runs `fn` as the only request of a service, and passes on its exception.
inline void in_request(std::function<void()> fn, ts::service_options settings = {}) {
  ts::service(std::move(settings)).submit(std::move(fn)).get();
}

template <class T>
cancel_reason reason_of(const ts::ticket<T>& request) {
  return thrown<ts::cancelled_error>([&] { request.get(); }).reason();
}

/// The counts that are not 0, as in "1 queued, 2 failed".
inline std::string stats_of(const ts::service& service) {
  const ts::service_stats stats = service.stats();
  std::string text;
  const auto add = [&](std::size_t count, const char* name) {
    if (count != 0) text += (text.empty() ? "" : ", ") + std::to_string(count) + ' ' + name;
  };
  add(stats.queued, "queued");
  add(stats.running, "running");
  add(stats.succeeded, "succeeded");
  add(stats.failed, "failed");
  add(stats.timed_out, "timed out");
  add(stats.cancelled, "cancelled");
  add(stats.rejected, "rejected");
  return text;
}

}  // namespace services
