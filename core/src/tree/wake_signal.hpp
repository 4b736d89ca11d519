#pragma once

// How one waiting thread is told to look again.
//
// The waiter calls take(), then checks its condition, then waits. A waker changes the condition,
// then calls raise(). Every change is a read-modify-write of one word, so they are totally ordered:
// a raise before the take() makes the change visible to the check, and a raise after it either
// keeps the wait from starting or finds the word saying how to end it. So no wake-up is lost.

#include <atomic>
#include <cstdint>

#include "os/system.hpp"
#include "os/time.hpp"
#include "tbb/arenas.hpp"
#include "tbb/bridge.hpp"

namespace taskscope::detail {

class wake_signal {
  enum state : std::uint32_t { quiet, raised, sleeping, helping };

 public:
  /// The rest of a raise, which may need the kernel and so is best done outside locks. It is safe
  /// even if the waiter has gone by then: a futex is only an address, and a helper waits for it.
  class [[nodiscard]] delivery {
   public:
    delivery() noexcept = default;
    delivery(wake_signal& signal, std::uint32_t found) noexcept
        : futex_(found == sleeping ? &signal.state_ : nullptr),
          latch_(found == helping ? &signal.latch_ : nullptr) {}

    [[nodiscard]] bool found_sleeper() const noexcept { return futex_ != nullptr; }

    void deliver() const noexcept {
      if (futex_ != nullptr) os::futex_wake(futex_);
      if (latch_ != nullptr) open_latch();
    }

   private:
    [[gnu::noinline]] void open_latch() const noexcept {
      const tbb_visit visit;  // the caller may be the timer
      latch_->open();
    }

    std::atomic<std::uint32_t>* futex_ = nullptr;
    bridge::latch* latch_ = nullptr;
  };

  delivery begin_raise() noexcept { return {*this, state_.exchange(raised)}; }
  void raise() noexcept { begin_raise().deliver(); }

  /// A hint for spinning; it orders nothing.
  [[nodiscard]] bool is_raised() const noexcept {
    return state_.load(std::memory_order_relaxed) == raised;
  }

  /// A hint too.
  [[nodiscard]] bool is_sleeping() const noexcept {
    return state_.load(std::memory_order_relaxed) == sleeping;
  }

  /// Lowers the signal, and returns whether it was raised. A raise that the hint misses stays.
  bool take() noexcept { return is_raised() && state_.exchange(quiet) == raised; }

  /// Sleeps until the signal is raised, or `deadline`. It may return early.
  void sleep_until(instant deadline) noexcept {
    if (!change(quiet, sleeping)) return;
    os::futex_wait(state_, sleeping, deadline);
    change(sleeping, quiet);
  }

  /// Sleeps until the signal is raised, and lowers it.
  void await() noexcept {
    while (!take()) sleep_until(never);
  }

  /// Runs TBB tasks spawned under `isolation` until the signal is raised.
  void help(bridge::tag isolation) noexcept {
    latch_.close();
    change(quiet, helping) ? latch_.wait(isolation) : latch_.open();
  }

 private:
  bool change(std::uint32_t from, state to) noexcept {
    return state_.compare_exchange_strong(from, to);
  }

  std::atomic<std::uint32_t> state_{quiet};
  bridge::latch latch_;
};

}  // namespace taskscope::detail
