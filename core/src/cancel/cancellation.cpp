#include "cancel/cancellation.hpp"

#include <optional>

#include "cancel/deadlines.hpp"
#include "os/thread_pool.hpp"
#include "report/messages.hpp"
#include "report/observers.hpp"
#include "tbb/arenas.hpp"
#include "tree/pin.hpp"
#include "tree/tree_walk.hpp"

namespace taskscope::detail {
namespace {

void cancel_overdue_scopes(void* state) noexcept {
  auto& thread = *static_cast<thread_state*>(state);
  thread_guard guard(thread);
  while (cancel_scope* const scope = take_overdue(thread, cancel_overdue_scopes)) {
    const pin pinned(scope);
    guard.unlocked([&] { cancel_from_timer(*scope, cancel_reason::deadline); });
  }
}

// Returns whether the deadline has passed already. The caller holds the lock of the scope's thread.
bool set_earlier_deadline(cancel_scope& scope, instant deadline) {
  const bool passed = has_passed(deadline);
  if (!passed) book_deadline(scope, deadline, cancel_overdue_scopes);
  forget_deadline(scope);  // the one that it had
  scope.mark_for_reset();
  scope.cancellation.set_own_deadline(deadline);
  return passed;
}

void keep_reserve(cancel_scope& scope, instant reserved) noexcept {
  if (reserved >= scope.cancellation.deadline()) return;
  try {
    if (set_earlier_deadline(scope, reserved)) flag(scope, own(cancel_reason::deadline));
  } catch (const std::exception&) {
    // The timer cannot be told, but subtasks still look at the clock as they start and end.
    forget_deadline(scope);
    scope.cancellation.set_own_deadline(reserved);
  }
}

struct origin {
  cancel_scope* scope;
  cause why;
};

// Where the cancellation that is due in `start` begins: at the nearest scope that has a cause, else
// at the outermost one that has a reason of its own.
origin find_origin(cancel_scope& start, audience who) noexcept {
  origin found{&start, own(cancel_reason::tbb_group)};
  for (cancel_scope* scope = &start;;) {
    const cancel_state& state = scope->cancellation;
    if (const cause why = state.recorded(who); why != cause::none) return {scope, why};
    if (state.own_deadline_has_passed()) {
      found = {scope, own(cancel_reason::deadline)};
    } else if (state.hosts() == &scope->own_host && scope->own_host.is_cancelled()) {
      found = {scope, own(cancel_reason::tbb_group)};
    }
    const cancel_source* const from = scope->inherits_from;
    if (from == nullptr) return found;
    if (from->withdrawn.load(std::memory_order_acquire)) {
      return {scope, inherited(own(cancel_reason::requested))};
    }
    scope = from->scope;
    who = from->who;
  }
}

void stop_if_cancelled(cancel_source* source, stop_batch& stops) noexcept {
  if (source != nullptr && source->recorded() != cause::none) stops.add(source->stop);
}

void update_lane(lane& runs, stop_batch& stops) noexcept {
  stop_if_cancelled(&runs.source, stops);
  if (runs.scope.cancellation.recorded() == cause::none || &runs.offers->base() != &runs) return;
  runs.offers->cancel_runner();
  // A joiner outside the scope's arena need not wait for a slot there any more.
  if (!runs.is_helper() && runs.scope.rules->arena != nullptr) runs.scope.signal.raise();
}

// One step of the walk. What lies above the link in the tree has been brought up to date.
void update(tree_link& link, const cancel_scope& start, stop_batch& stops) noexcept {
  if (cancel_scope* const scope = scope_of(link)) {
    if (!scope->is_live()) return;
    if (scope != &start) follow_parent(*scope);
    stop_if_cancelled(&scope->whole, stops);
    if (link.kind == link_kind::scope) {
      stop_if_cancelled(static_cast<scope_node&>(link).hook_source, stops);
    }
  } else if (link.kind == link_kind::listener) {
    const auto& listener = static_cast<listener_link&>(link);
    if (listener.source != nullptr && listener.source->recorded() != cause::none) listener.notify();
  }
  if (lane* const runs = lane_of(link)) update_lane(*runs, stops);
}

// Collects the tokens that are to be stopped.
void walk_down(cancel_scope& scope, stop_batch& stops) noexcept {
  // Cancelling a context makes a thread a member of TBB. That must be undone before the scope can
  // be joined, as the program may then finalize.
  const tbb_visit visit;
  {
    thread_guard guard(*scope.thread, fence_for_all_threads);
    walk(guard, scope, [&](tree_link& next) {
      update(next, scope, stops);
      return false;
    });
  }
  if (!is_inherited(scope.cancellation.recorded())) report_cancellation(scope);
}

// Returns whether there is news to carry down the tree.
bool begin_cancel(cancel_scope& scope, cancel_reason reason) noexcept {
  poll_cancel(scope);
  return flag(scope, own(reason));
}

template <cancel_reason Reason>
void notice_and_unpin(void* pinned) noexcept {
  auto& scope = *static_cast<cancel_scope*>(pinned);
  if (begin_cancel(scope, Reason)) propagate(scope, role::noticer);
  scope.pins.remove();
}

}  // namespace

[[gnu::noinline]] bool flag(cancel_scope& scope, cause why) noexcept {
  if (scope.cancellation.own_deadline_has_passed()) why = own(cancel_reason::deadline);
  scope.mark_for_reset();
  return scope.cancellation.record(why);
}

[[gnu::noinline]] void copy_from_parent(cancel_scope& scope) noexcept {
  assert(scope.thread->lock.is_locked());
  const cancel_source& from = *scope.inherits_from;
  if (const cause why = from.recorded(); why != cause::none) flag(scope, inherited(why));
  const instant outer = from.scope->cancellation.deadline();
  if (scope.details != nullptr && scope.details->reserve.count() > 0 && outer != never) {
    keep_reserve(scope, saturating_add(outer, -scope.details->reserve));
  }
  scope.cancellation.inherit_deadline(outer);
}

[[gnu::noinline]] void propagate(cancel_scope& scope, role caller) noexcept {
  stop_batch stops;
  walk_down(scope, stops);
  caller == role::canceller ? stops.stop_here() : stops.stop_in_background();
}

[[gnu::noinline]] void apply_cancel(cancel_scope& scope, audience who) noexcept {
  if (scope.cancellation.recorded(who) != cause::none) return;
  const origin first = find_origin(scope, who);
  if (flag(*first.scope, first.why)) propagate(*first.scope, role::noticer);
  // If another thread recorded that cause, its walk may not have come this far yet.
  if (first.scope != &scope && flag(scope, inherited(first.why))) propagate(scope, role::noticer);
}

[[gnu::noinline]] void cancel(cancel_scope& scope, cancel_reason reason) noexcept {
  if (begin_cancel(scope, reason)) propagate(scope, role::canceller);
}

void cancel_from_timer(cancel_scope& scope, cancel_reason reason) noexcept {
  const pool_job job = reason == cancel_reason::deadline
                           ? notice_and_unpin<cancel_reason::deadline>
                           : notice_and_unpin<cancel_reason::tbb_group>;
  scope.pins.add();
  // An observer may be slow to take the news.
  if (scope.observers() == nullptr || !start_on_pool(job, &scope)) job(&scope);
}

void cancel_running(cancel_scope& scope, const subtask_record& record, stop_batch& stops) noexcept {
  bool found = false;
  {
    // A walk of its own: the subtask's inheritors may come before its lane among the guests.
    thread_guard guard(*scope.thread, fence_for_all_threads);
    walk(guard, scope, [&](tree_link& next) {
      // A lane that has just parked it matches too, and forgets the mark at its next claim.
      lane* const runs = lane_of(next);
      if (runs != nullptr && runs->current.load(std::memory_order_relaxed) == &record) {
        runs->source.withdrawn.store(true, std::memory_order_release);
        found = true;
      }
      return false;
    });
  }
  if (found) walk_down(scope, stops);
}

void cancel_from_outside(cancel_scope& scope, cancel_reason reason, stop_batch& stops) noexcept {
  if (const pin pinned = pin::if_live(scope); pinned && begin_cancel(scope, reason)) {
    walk_down(scope, stops);
  }
}

void cancel_from_outside(cancel_scope& scope, cancel_reason reason) noexcept {
  stop_batch stops;
  cancel_from_outside(scope, reason, stops);
  stops.stop_here();  // without the pin: a callback may want a lock that is held across join()
}

void set_deadline(cancel_scope& scope, instant deadline) {
  {
    const owner_guard guard(*scope.thread);
    if (deadline >= scope.cancellation.deadline() || !set_earlier_deadline(scope, deadline)) return;
  }
  poll_cancel(scope, audience::hooks);
}

// The last look at the deadline is under the lock that marks it joined, with no outsider at work.
// So is_cancelled() never changes after that, and never goes back.
void mark_joined(thread_guard& guard, cancel_scope& scope) noexcept {
  assert(scope.phase() == scope_phase::joining);
  const cancel_state& state = scope.cancellation;
  for (;;) {
    guard.wait_for_zero(scope.pins);
    if (state.recorded() != cause::none || !state.looks_cancelled()) break;
    guard.unlocked([&] { apply_cancel(scope, audience::subtasks); });
  }
  scope.enter(scope_phase::joined);
  forget_deadline(scope);
  if (state.recorded() == cause::none) return;

  // The canceller's walk may not have got this far, or may have left the token to another thread.
  // It is stopped once join() has ended, but its callbacks are not the owner's to run.
  stop_batch stops;
  stops.add(scope.whole.stop);
  const std::stop_source source = scope.whole.stop.source();
  guard.unlocked([&] {
    if (source.stop_possible()) {
      stops.stop_in_background();
      spin_until([&] { return source.stop_requested(); });
    }
    report_cancellation(scope);
  });
}

void throw_cancelled(const frame& task) {
  const cancel_source* const source = task.canceller;
  if (source == nullptr || !source->looks_cancelled()) {
    throw cancelled_error(cancel_reason::tbb_group);
  }
  const cancel_reason reason = source->withdrawn.load(std::memory_order_acquire)
                                   ? cancel_reason::requested
                                   : reason_of(find_origin(*source->scope, source->who).why);
  throw cancelled_error(reason, "a task in " + describe(*source->scope));
}

}  // namespace taskscope::detail
