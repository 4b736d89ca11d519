#pragma once

// A lock that costs its owning thread two plain stores, as long as nobody else wants it.
//
// While it is *biased*, the owner raises `inside_` and then reads `mode_`; a visitor writes `mode_`
// and then reads `inside_`. That is Dekker's protocol, which needs a fence on both sides. The owner
// leaves its fence out, and the visitor makes up for it: it waits for the owner to answer, which
// the owner does only from outside the lock, or it has the kernel fence the owner's core. Either
// the owner then sees the request, or the visitor sees the owner inside and waits.
//
// After a visit the lock is *shared*: everyone takes the plain lock. The owner makes it biased
// again, while holding the plain lock, once it has been alone for a while.

#include <atomic>
#include <concepts>
#include <cstdint>

#include "os/hints.hpp"
#include "os/spin_lock.hpp"
#include "os/system.hpp"

namespace taskscope::detail {

class biased_lock {
 public:
  /// The word that holds the lock, for unlock().
  using ticket = std::atomic<std::uint32_t>*;

  /// For the owning thread only.
  [[nodiscard, gnu::always_inline]] ticket lock_as_owner() noexcept {
    return usually(enter()) ? &inside_ : lock_shared_as_owner();
  }

  /// For the owning thread only: locks, and leaves the rest to `body`, which must unlock. The rare
  /// case runs `body` out of line, so a caller that ends with this saves no registers for it.
  template <class... Objects, std::invocable<ticket, Objects&...> Body>
  [[gnu::always_inline]] void lock_as_owner_and(Body body, Objects&... objects) noexcept {
    usually(enter()) ? body(&inside_, objects...) : lock_shared_as_owner_and(body, objects...);
  }

  /// It calls `fence` if the lock is biased and its owner does not answer.
  using fence_function = void (*)() noexcept;
  [[nodiscard]] ticket lock_as_visitor(fence_function fence = os::fence_other_threads) noexcept;

  [[nodiscard, gnu::always_inline]] ticket lock(
      bool is_owner, fence_function fence = os::fence_other_threads) noexcept {
    return usually(is_owner) ? lock_as_owner() : lock_as_visitor(fence);
  }

  // Release: whoever sees this word at 0 (acquire) sees what was done under the lock.
  static void unlock(ticket held) noexcept { held->store(0, std::memory_order_release); }

  /// For the owner, outside the lock, when it expects visitors or will be too busy to answer them.
  void unbias() noexcept {
    // Release: a visitor that sees `shared` (acquire) sees what the owner did while biased.
    mode_.store(shared, std::memory_order_release);
    alone_.store(0, std::memory_order_relaxed);
  }

  /// Whether some thread holds it. For assertions.
  [[nodiscard]] bool is_locked() const noexcept {
    return inside_.load(std::memory_order_relaxed) != 0 || plain_.is_locked();
  }

  /// How often other threads have taken it. For tests.
  [[nodiscard]] std::uint32_t visits() const noexcept {
    return visits_.load(std::memory_order_relaxed);
  }

  /// Lets one kernel fence serve many locks: ask() each, fence, and confirm() each. Their visitors
  /// then need no fence of their own. None of the locks is taken.
  class shared_fence {
   public:
    shared_fence() noexcept;
    void ask(biased_lock& lock) const noexcept;
    void confirm(biased_lock& lock) const noexcept;

   private:
    std::uint32_t mark_;
  };

 private:
  // The mark of a shared_fence is a fifth mode, which means `asked` too.
  static constexpr std::uint32_t biased = 0;
  static constexpr std::uint32_t shared = 1;
  static constexpr std::uint32_t asked = 2;   // to become shared
  static constexpr std::uint32_t fenced = 3;  // asked, and the owner cannot miss that any more

  // Returns whether that was enough. If not, lock_shared_as_owner() must follow.
  [[gnu::always_inline]] bool enter() noexcept {
    inside_.store(1, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // Only the owner stores `biased`, under the plain lock, so it has seen all that visitors did.
    return mode_.load(std::memory_order_acquire) == biased;
  }

  ticket lock_shared_as_owner() noexcept;
  void revoke_bias(fence_function fence) noexcept;

  template <class... Objects, std::invocable<ticket, Objects&...> Body>
  [[gnu::noinline]] void lock_shared_as_owner_and(Body body, Objects&... objects) noexcept {
    body(lock_shared_as_owner(), objects...);
  }

  std::atomic<std::uint32_t> inside_{0};
  std::atomic<std::uint32_t> mode_{shared};
  spin_lock plain_;
  std::atomic<std::uint32_t> alone_{0};  // about how often the owner has locked since a visit
  std::atomic<std::uint32_t> visits_{0};
};

/// Holds a biased_lock.
class biased_guard {
 public:
  [[gnu::always_inline]] biased_guard(biased_lock& lock, bool is_owner) noexcept
      : held_(lock.lock(is_owner)) {}
  biased_guard(const biased_guard&) = delete;
  ~biased_guard() { biased_lock::unlock(held_); }

 private:
  biased_lock::ticket held_;
};

}  // namespace taskscope::detail
