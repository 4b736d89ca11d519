#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <thread>

#include "os/time.hpp"

namespace taskscope::detail {

inline void cpu_relax() noexcept {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Waits for something that is nearly always a few instructions away. If it is not, the other
/// thread has lost its core, so this one yields, and then naps.
template <std::predicate Condition>
void spin_until(Condition done) noexcept {
  constexpr int spins = 128;
  constexpr int yields = 64;
  for (int round = 0; !done();) {
    if (round < spins) {
      cpu_relax();
    } else if (round < spins + yields) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      continue;
    }
    ++round;
  }
}

/// Spins until `done` or for `limit`, and returns `done`. It soon yields too, in case threads
/// outnumber cores.
template <std::predicate Condition>
bool spin_for(nanoseconds limit, Condition done) noexcept {
  const instant start = now();
  for (nanoseconds spent{}; spent < limit; spent = now() - start) {
    if (done()) return true;
    if (spent < std::chrono::microseconds(10)) {
      cpu_relax();
    } else {
      std::this_thread::yield();
    }
  }
  return done();
}

/// How long this thread has waited for the engine's locks. A thief must not take that for work.
[[gnu::tls_model("initial-exec")]] inline thread_local constinit nanoseconds time_lost_to_locks{};

/// Calls `wait`, and adds the time that it takes to time_lost_to_locks.
template <std::invocable F>
[[gnu::noinline]] void wait_for_lock(F wait) noexcept {
  const instant start = now();
  wait();
  time_lost_to_locks += now() - start;
}

/// A lock whose release is one plain store.
class spin_lock {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]] {
      wait_for_lock([this] { spin_until([this] { return !is_locked() && try_lock(); }); });
    }
  }

  void unlock() noexcept { word_.store(0, std::memory_order_release); }

  [[nodiscard]] bool is_locked() const noexcept {
    return word_.load(std::memory_order_relaxed) != 0;
  }

  /// Storing 0 here, with release, is unlock().
  std::atomic<std::uint32_t>& word() noexcept { return word_; }

 private:
  bool try_lock() noexcept { return word_.exchange(1, std::memory_order_acquire) == 0; }

  std::atomic<std::uint32_t> word_{0};
};

/// Adds to a counter that only one thread writes at a time.
template <std::integral T>
[[gnu::always_inline]] inline void count_up(std::atomic<T>& counter) noexcept {
  counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

}  // namespace taskscope::detail
