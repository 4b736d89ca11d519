#pragma once

// Ways to force an interleaving. None depends on how fast the machine is.

#include <doctest/doctest.h>
#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string>
#include <taskscope/core.hpp>
#include <thread>

namespace support {

/// So long that only a fault lets a wait last this long.
inline constexpr std::chrono::seconds patience{60};

/// Long enough for something that must not happen to show itself, on a machine that is not busy.
inline void give_others_a_chance() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

/// Returns once no other thread of the process is running, or ready to.
inline void wait_until_others_sleep() {
  const auto is_awake = [](const std::filesystem::directory_entry& thread) {
    std::string status;
    std::getline(std::ifstream(thread.path() / "stat"), status);
    return status.find(") R ") != std::string::npos;
  };
  // On busy cores one of oneTBB's workers can go on yielding for minutes.
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/task"), is_awake) >
             1 &&
         std::chrono::steady_clock::now() < limit) {
    std::this_thread::yield();
  }
}

/// The number in --threads.
inline std::size_t thread_limit() {
  return tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
}

/// Waits for a condition, and looks busy to the library meanwhile: no spare thread stands in.
template <std::predicate Condition>
void hold_until(Condition holds) {
  const auto limit = std::chrono::steady_clock::now() + patience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > limit) {
      FAIL_CHECK("what the test waited for never happened");
      return;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

/// Waits for a condition while subtasks go on, even with one thread. Ignores cancellation.
template <std::predicate Condition>
void wait_until(Condition holds) {
  taskscope::blocking([&] { hold_until(holds); });
}

/// Returns, without throwing, once the calling task has been cancelled.
inline void wait_for_cancellation() { wait_until(taskscope::this_task::is_cancelled); }

/// Waits until a subtask has succeeded or failed.
template <class T>
void wait_for_result(const taskscope::subtask<T>& handle) {
  wait_until([&] { return handle.state() != taskscope::subtask_state::unavailable; });
}

/// A latch that opens after a number of arrivals.
class gate {
 public:
  explicit gate(int arrivals = 1) : missing_(arrivals) {}

  void arrive() { --missing_; }
  [[nodiscard]] bool is_open() const { return missing_ <= 0; }
  void wait() const {
    wait_until([this] { return is_open(); });
  }
  void hold() const {
    hold_until([this] { return is_open(); });
  }
  void arrive_and_wait() {
    arrive();
    wait();
  }

 private:
  std::atomic<int> missing_;
};

/// Tasks that sleep until they are cancelled, and the record of how they were woken.
class sleepers {
 public:
  explicit sleepers(int count = 1) : count_(count), asleep_(count) {}

  /// Has a result only so that it fits joiners of int.
  int sleep() {
    asleep_.arrive();
    try {
      taskscope::this_task::sleep_for(patience);
    } catch (const taskscope::cancelled_error& error) {
      reason_ = error.reason();
      ++interrupted_;
      throw;
    }
    FAIL_CHECK("a sleeper was never cancelled");
    return 0;
  }

  [[nodiscard]] auto task() {
    return [this] { return sleep(); };
  }

  void wait_until_asleep() const { asleep_.wait(); }
  [[nodiscard]] int interrupted() const { return interrupted_; }
  [[nodiscard]] bool all_interrupted() const { return interrupted_ == count_; }
  [[nodiscard]] bool interrupted_by(taskscope::cancel_reason reason) const {
    return all_interrupted() && reason_ == reason;
  }

 private:
  int count_;
  gate asleep_;
  std::atomic<int> interrupted_ = 0;
  std::atomic<taskscope::cancel_reason> reason_{};
};

/// For a test that must reach some point before a real deadline. `attempt(timeout)` says whether
/// it did; on a busy machine it is repeated with more time.
template <std::predicate<std::chrono::milliseconds> Attempt>
void with_enough_time(Attempt attempt) {
  for (std::chrono::milliseconds timeout{5}; timeout < patience; timeout *= 4) {
    if (attempt(timeout)) return;
  }
  FAIL_CHECK("no timeout was long enough");
}

/// Runs `fn` on a new thread, and waits for it.
template <std::invocable F>
void on_another_thread(F fn) {
  std::thread(fn).join();
}

}  // namespace support
