#include "api/joining.hpp"

#include <taskscope/detail/scope_base.hpp>

#include "api/ownership.hpp"
#include "cancel/cancellation.hpp"
#include "os/hints.hpp"
#include "report/failures.hpp"
#include "report/observers.hpp"
#include "sched/execution.hpp"
#include "sched/offering.hpp"
#include "sched/waiting.hpp"

namespace taskscope::detail {
namespace {

// Marks the scope joined, if it is done, not cancelled, and needs nothing of the timer. The caller
// holds its thread's lock, and has seen its queue empty.
[[gnu::always_inline]] inline void try_to_end(scope_node& scope) noexcept {
  if (usually(scope.holds() == 0) && usually(scope.pins.is_zero()) &&
      !scope.cancellation.looks_cancelled() &&
      usually(scope.cancellation.own_deadline() == never)) {
    scope.enter(scope_phase::joined);
  }
}

[[gnu::noinline]] void wait_and_end(scope_node& scope) noexcept {
  thread_guard guard(*scope.thread);
  if (!scope.rules->is_unrestricted() || !scope.is_done()) {
    guard.unlocked([&] { wait_for_subtasks(scope); });
  } else if (scope.rules->any_task_may_fork) {
    scope.seal();
  }
  mark_joined(guard, scope);
}

// The last steps, once the owner has run what it could of its own queue.
[[gnu::always_inline]] inline void wrap_up(scope_node& scope) noexcept {
  if (rarely(scope.is_live())) wait_and_end(scope);
  if (rarely(scope.has_own_steal_point()) && scope.own_lane.offers->has_runner()) {
    // Left to close() if the runner lies under newer ones, which TBB would have to search through.
    scope.thread->top == &scope ? withdraw_runner(*scope.own_lane.offers) : scope.mark_for_reset();
  }
}

[[gnu::noinline]] bool is_plainly_owned(const scope_node& scope) noexcept {
  return is_plainly_owned_at(scope, scope.thread->here());
}

// Returns whether on_timeout() is due.
[[gnu::noinline]] bool throw_if_interrupted(scope_node& scope) {
  if (scope.failures.hook_failed()) throw_failed(scope, nullptr);
  if (!asks_joiner(scope)) throw_interrupted(scope);
  return scope.cancellation.recorded() == own(cancel_reason::deadline);
}

[[gnu::noinline]] bool join_in_general(scope_node& scope) {
  require_open_owner(scope, "join()");
  join_subtasks(scope);
  return throw_if_interrupted(scope);
}

template <grade Grade>
struct run_own_lane {
  [[gnu::always_inline]] void operator()() const noexcept {
    scope_node& scope = target;
    run_queue<Grade, runs_as::owner>(*scope.thread, scope, scope.own_lane, unlimited,
                                     [&scope] { try_to_end(scope); });
  }
  scope_node& target;
};

template <grade Grade>
[[gnu::noinline]] void run_under_new_context(scope_node& scope) noexcept {
  enter_context_of(scope.own_lane, scope.own_lane.isolation(), run_own_lane<Grade>{scope});
}

// For a scope without rules. Nothing is left that was spawned under its lane's tag before: only an
// unwinding handle can have run that lane, and then the scope is cancelled.
template <grade Grade>
[[gnu::always_inline]] inline bool join_as(scope_node& scope) {
  scope.enter(scope_phase::joining);
  if (can_run_subtasks(scope.opened_at)) {
    scope.own_lane.task.group = scope.opened_at.group;
    bridge::isolate(make_tag(bridge::tag_kind::subtasks, scope.id), run_own_lane<Grade>{scope});
  } else {
    run_under_new_context<Grade>(scope);
  }
  wrap_up(scope);
  // A hook that fails cancels the scope too.
  return rarely(scope.cancellation.has_cause()) && throw_if_interrupted(scope);
}

[[gnu::noinline]] bool join_hooked(scope_node& scope) { return join_as<grade::hooked>(scope); }

}  // namespace

[[gnu::noinline]] void join_subtasks(scope_node& scope) noexcept {
  assert(scope.phase() == scope_phase::open && scope.thread == current_thread);
  scope.enter(scope_phase::joining);
  if (scope.rules->is_unrestricted()) drain(scope, unlimited);
  wrap_up(scope);
}

bool asks_joiner(const scope_node& scope) noexcept {
  const cause why = scope.cancellation.recorded();
  return why == cause::none || is_decision(why) ||
         (why == own(cancel_reason::deadline) && scope.hooks->handles_timeout);
}

bool scope_base::join() {
  scope_node& scope = *node_;
  if (rarely(home_ != current_thread) || rarely(home_->is_unwinding()) ||
      !(is_owners_next_call(scope, *home_, stack_position()) || is_plainly_owned(scope))) {
    return join_in_general(scope);
  }
  if (usually(scope.level == grade::plain)) return join_as<grade::plain>(scope);
  return scope.level == grade::hooked ? join_hooked(scope) : join_in_general(scope);
}

void scope_base::fail(const std::exception_ptr& cause) { throw_failed(*node_, cause); }

void scope_base::unwrap(const failed_error& error) const {
  for (const std::exception_ptr& other : error.errors().subspan(1)) {
    notify(*node_, &observer::on_unreported_error, other);
  }
  error.rethrow_cause();
}

void scope_base::shorten_deadline(any_time_point deadline) {
  scope_node& scope = *node_;
  require_open_owner(scope, "join_until()");
  // After the scope's own decision, only its hooks still care.
  if (poll_cancel(scope, scope.hook_source != nullptr ? audience::hooks : audience::subtasks))
    return;
  set_deadline(scope, deadline.value());
  propagate(scope, role::noticer);
}

}  // namespace taskscope::detail
