#pragma once

// Cancelling a tree.
//
// A canceller records the cause in the scope, and then walks down the tree, where every scope
// copies from its parent. An opener links its scope and copies from the parent under the same lock
// that the walk takes. So either the walk finds the scope, or the scope finds the cause: no
// cancellation is lost. The walk cancels TBB contexts only after it has recorded the cause above
// them, so code whose algorithm was cut short always finds its task cancelled.
//
// Deadlines and TBB groups have no canceller until the timer wakes. Code that only asks uses
// looks_cancelled(), which changes nothing. Code that decides something calls poll_cancel() first.

#include <taskscope/detail/subtask_record.hpp>
#include <taskscope/errors.hpp>

#include "cancel/stop_batch.hpp"
#include "task/cause.hpp"
#include "tree/cancel_scope.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// Whether the thread has asked for a cancellation, or has only noticed that one is due. Only in
/// the first case does it run stop callbacks.
enum class role : bool { noticer, canceller };

/// Records the cause in one scope, and returns whether that is news. Its own deadline, if that has
/// passed, takes the place of `why`. Unless the scope has no children yet, or a walk is under way,
/// propagate() must follow.
bool flag(cancel_scope& scope, cause why) noexcept;

// The caller of the next six keeps the scope from being joined.

/// Carries a scope's cancellation and deadline down the tree.
void propagate(cancel_scope& scope, role caller) noexcept;

/// Records the cancellation of a scope that looks cancelled, from where it begins.
void apply_cancel(cancel_scope& scope, audience who) noexcept;

/// Whether the scope is cancelled; if so, the cause is recorded.
[[gnu::always_inline]] inline bool poll_cancel(cancel_scope& scope,
                                               audience who = audience::subtasks) noexcept {
  if (!scope.cancellation.looks_cancelled(who)) [[likely]] {
    return false;
  }
  apply_cancel(scope, who);
  return true;
}

/// Cancels a scope. A cause that was due before stays the first.
void cancel(cancel_scope& scope, cancel_reason reason) noexcept;

/// The same for the timer, which has pinned the scope, and runs no code of the user's. The reason
/// is `deadline` or `tbb_group`.
void cancel_from_timer(cancel_scope& scope, cancel_reason reason) noexcept;

/// Cancels one subtask of the scope, if it is running. The caller must then stop `stops`.
void cancel_running(cancel_scope& scope, const subtask_record& record, stop_batch& stops) noexcept;

/// As cancel(), for any thread that knows that the scope has not been destroyed.
void cancel_from_outside(cancel_scope& scope, cancel_reason reason) noexcept;

/// The same for a caller that holds a lock, and stops `stops` once it has let that go.
void cancel_from_outside(cancel_scope& scope, cancel_reason reason, stop_batch& stops) noexcept;

/// The rest of follow_parent().
void copy_from_parent(cancel_scope& scope) noexcept;

/// Whether there may be anything for a scope to copy from `from`.
[[gnu::always_inline]] inline bool may_pass_down(const cancel_source& from) noexcept {
  return from.scope->cancellation.has_cause_or_deadline() ||
         rarely(from.withdrawn.load(std::memory_order_acquire));
}

/// Copies the cancellation and deadline of what the scope inherits from, if anything. The caller
/// holds the lock of the scope's thread.
[[gnu::always_inline]] inline void follow_parent(cancel_scope& scope) noexcept {
  if (scope.inherits_from != nullptr && may_pass_down(*scope.inherits_from))
    copy_from_parent(scope);
}

/// Gives the scope a deadline of its own, if that is earlier than the one it has. For its thread.
/// @throws std::system_error if the timer cannot be started.
void set_deadline(cancel_scope& scope, instant deadline);

/// Makes a scope whose work has ended `joined`. Its cause, or that it has none, is then final.
/// `guard` holds its own thread's lock.
void mark_joined(thread_guard& guard, cancel_scope& scope) noexcept;

/// Throws the cancelled_error for code in `task`, which looks cancelled.
[[noreturn]] void throw_cancelled(const frame& task);

}  // namespace taskscope::detail
