#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <thread>

namespace taskscope::detail {

inline void cpu_relax() noexcept {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Waits for something that is nearly always a few instructions away. If it is not, the other
/// thread has lost its core or is running a slow hook, so this one yields, and then naps.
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

/// A lock whose release is one plain store.
class spin_lock {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]] {
      spin_until([this] { return word_.load(std::memory_order_relaxed) == 0 && try_lock(); });
    }
  }

  void unlock() noexcept { word_.store(0, std::memory_order_release); }

  /// Storing 0 here, with release, is unlock().
  std::atomic<std::uint32_t>& word() noexcept { return word_; }

 private:
  bool try_lock() noexcept { return word_.exchange(1, std::memory_order_acquire) == 0; }

  std::atomic<std::uint32_t> word_{0};
};

}  // namespace taskscope::detail
