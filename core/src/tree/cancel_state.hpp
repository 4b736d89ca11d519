#pragma once

// Whether one scope is cancelled, and what may yet cancel it. cancel/cancellation.hpp has the
// protocol that changes it.

#include <atomic>
#include <cstdint>

#include "os/clock.hpp"
#include "os/hints.hpp"
#include "os/intrusive_list.hpp"
#include "task/cause.hpp"
#include "tbb/bridge.hpp"

namespace taskscope::detail {

struct tree_link;

/// A plain TBB group whose cancellation is also that of a scope or a wait.
struct host_group : list_member<host_group> {
  [[nodiscard]] bool is_cancelled() const noexcept { return group->is_group_execution_cancelled(); }

  bridge::context* group = nullptr;
  host_group* outer = nullptr;    // what `follower` inherits besides
  tree_link* follower = nullptr;  // the outermost link that follows the group

  // Guarded by the lock of cancel/host_watch.
  unsigned watchers = 0;
  bool is_polled = false;
};

/// Who is asking. A scope's subtasks hear of every cancellation. Hooks that run one at a time hear
/// only of an interruption, even one that comes after the scope's own decision.
enum class audience : std::uint8_t { subtasks, hooks };

class cancel_state {
 public:
  /// The first cause that the audience hears of, as far as one has been recorded.
  [[nodiscard]] cause recorded(audience who = audience::subtasks) const noexcept {
    const causes now = causes_.load(std::memory_order_acquire);
    return who == audience::hooks ? now.interruption : now.first;
  }

  [[nodiscard]] bool has_cause() const noexcept { return recorded() != cause::none; }

  /// Records a cause, and returns whether that changed anything.
  bool record(cause why) noexcept {
    flagged_or_timed_.store(true, std::memory_order_release);
    for (causes seen = causes_.load(std::memory_order_acquire);;) {
      if ((is_decision(why) ? seen.first : seen.interruption) != cause::none) return false;
      const causes next{seen.first != cause::none ? seen.first : why,
                        is_decision(why) ? cause::none : why};
      if (causes_.compare_exchange_strong(seen, next)) return true;
    }
  }

  /// False for most scopes, most of the time.
  [[nodiscard, gnu::always_inline]] bool has_cause_or_deadline() const noexcept {
    return rarely(flagged_or_timed_.load(std::memory_order_acquire));
  }

  /// Whether a cause has been recorded, or is about to be: the timer may be late.
  [[nodiscard, gnu::always_inline]] bool looks_cancelled(
      audience who = audience::subtasks) const noexcept {
    return (has_cause_or_deadline() && has_cause_or_passed(who)) ||
           (rarely(hosts_ != nullptr) && is_host_cancelled());
  }

  /// The earliest of its own and those that it inherits.
  [[nodiscard]] instant deadline() const noexcept {
    return deadline_.load(std::memory_order_acquire);
  }

  /// Set only if it was before the inherited one.
  [[nodiscard]] instant own_deadline() const noexcept {
    return own_deadline_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] bool own_deadline_has_passed() const noexcept {
    // It no longer counts if join_until() has brought the inherited one before it.
    const instant due = own_deadline();
    return due != never && due <= deadline() && has_passed(due);
  }

  // These two bring the deadline forward. The caller holds the lock of the scope's thread.

  void inherit_deadline(instant time) noexcept {
    if (time >= deadline_.load(std::memory_order_relaxed)) return;
    // Release: whoever sees the new deadline pass (acquire) can find the scope that set it.
    deadline_.store(time, std::memory_order_release);
    flagged_or_timed_.store(true, std::memory_order_release);
  }

  void set_own_deadline(instant time) noexcept {
    own_deadline_.store(time, std::memory_order_relaxed);
    inherit_deadline(time);
  }

  /// The plain TBB groups that it follows, innermost first. They may end once it has been joined.
  [[nodiscard]] host_group* hosts() const noexcept { return hosts_; }

  /// For open(), before any other thread can see the scope.
  void begin(host_group* hosts) noexcept {
    hosts_ = hosts;
    deadline_.store(never, std::memory_order_relaxed);
    flagged_or_timed_.store(false, std::memory_order_relaxed);
  }

  /// For a scope that has closed, and that may have had a cause or a deadline of its own.
  void reset() noexcept {
    own_deadline_.store(never, std::memory_order_relaxed);
    causes_.store({}, std::memory_order_relaxed);
  }

 private:
  struct alignas(2) causes {
    cause first;
    cause interruption;
  };

  [[nodiscard, gnu::always_inline]] bool is_host_cancelled() const noexcept {
    const host_group* next = hosts_;
    while (!next->is_cancelled()) {
      next = next->outer;
      if (next == nullptr) return false;
    }
    return true;
  }

  [[nodiscard, gnu::noinline, gnu::flatten]] bool has_cause_or_passed(audience who) const noexcept {
    if (recorded(who) != cause::none) return true;
    const instant due = deadline();
    return due != never && has_passed(due);
  }

  std::atomic<instant> deadline_{never};
  std::atomic<instant> own_deadline_{never};
  host_group* hosts_ = nullptr;
  std::atomic<causes> causes_{};               // each is set once
  std::atomic<bool> flagged_or_timed_{false};  // set with a deadline, and just before a cause
};

}  // namespace taskscope::detail
