#pragma once

// The end of a subtask: its verdict, the joiner's decision, and letting go of its record.

#include "calls/closing.hpp"
#include "cancelling/cancellation.hpp"
#include "model/record_life.hpp"
#include "platform/hints.hpp"
#include "scheduling/entering.hpp"
#include "scheduling/graph.hpp"

namespace taskscope::detail {

/// How far a subtask got.
struct ending {
  verdict state;  // unless it, or its scope, turns out to be cancelled
  bool started = true;
  const failure* thrown = nullptr;  // set if the state is `failed`
};

/// The handle outlives the scope's name, so what get() will throw is made now.
[[gnu::always_inline]] inline void store_unavailable(scope_node& scope, subtask_record& record,
                                                     verdict state) noexcept {
  ::new (&record.error) std::exception_ptr(
      is_last_holder(record) ? nullptr : scope.failures.explanation(scope, state));
  record.state.store(state, std::memory_order_release);
}

/// Stores any verdict but success. It drops a result that came too late, and logs an exception.
void record_no_result(scope_node& scope, subtask_record& record, verdict state,
                      ending end) noexcept;

/// Calls on_complete, and returns whether to cancel the scope.
[[gnu::always_inline]] inline bool call_on_complete(scope_node& scope, thread_state& self,
                                                    subtask_record& record) noexcept {
  bool cancels = true;
  attempt(
      [&]() __attribute__((always_inline)) {
        leaving_nothing_open(self, "on_complete()",
                             [&] { cancels = scope.hooks->on_complete(scope.joiner, record); });
      },
      [&](const failure& thrown) {
        cancels = true;
        scope.failures.add_from_hook(scope, thrown);
      });
  return cancels;
}

/// The same, in a frame that the scope's cancellation does not reach.
[[gnu::always_inline]] inline bool call_on_complete_apart(scope_node& scope, lane& here,
                                                          subtask_record& record) noexcept {
  thread_state& self = *here.thread;
  frame next = hook_frame(scope, *here.task.inherited, &neutral_context(self, &scope.context));
  next.local = true;
  bool cancels = false;
  enter(
      self, self.current_dispatcher(), next,
      0, [&]() __attribute__((always_inline)) { cancels = call_on_complete(scope, self, record); });
  return cancels;
}

void report_end(const scope_node& scope, const subtask_record& record) noexcept;
void count_towards_room(scope_node& scope) noexcept;

/// The last step for every subtask that was queued.
template <grade Grade>
[[gnu::always_inline]] inline void let_go(scope_node& scope, lane& here,
                                          subtask_record& record) noexcept {
  if (edge* dependents = finish(record, *scope.thread, *here.thread);
      rarely(dependents != nullptr)) {
    release_dependents(here, dependents);
  }
  if (Grade == grade::full && scope.max_pending != 0 && &here != &scope) {
    count_towards_room(scope);
  } else {
    count_up(here.finished);
  }
}

/// Ends a subtask whose callable has been destroyed. The plain grade promises a success, in a
/// scope that has just been seen not to be cancelled.
template <grade Grade>
[[gnu::always_inline]] inline void conclude(scope_node& scope, lane& here, subtask_record& record,
                                            ending end) noexcept {
  constexpr bool plain = Grade == grade::plain;
  constexpr bool full = Grade == grade::full;
  // Settled first, so that stop callbacks seldom run under the lock.
  const bool one_at_a_time = !plain && !scope.hooks->concurrent && !settle(scope);
  const biased_lock::ticket turn =
      one_at_a_time ? scope.hook_lock.lock(here.thread == scope.thread) : nullptr;

  // This is the subtask's turn: from here on its state is what the joiner is told, or unavailable.
  const bool too_late = !plain && settle(scope);
  verdict state = end.state;
  if (too_late) {
    state = verdict::cancelled;
  } else if (!plain && here.withdrawn.load(std::memory_order_acquire)) {
    state = verdict::withdrawn;
  }
  if (state == verdict::succeeded) [[likely]] {
    record.state.store(state, std::memory_order_release);
  } else {
    record_no_result(scope, record, state, end);
  }
  const bool tells =
      !plain && !too_late && (state != verdict::succeeded || scope.hooks->hears_success);
  const bool cancels = tells && (one_at_a_time || (full && scope.any_task_may_fork)
                                     ? call_on_complete_apart(scope, here, record)
                                     : call_on_complete(scope, *here.thread, record));
  const bool flagged = cancels && !settle(scope) && flag(scope, own(cancel_reason::joiner));
  if (one_at_a_time) biased_lock::unlock(turn);
  if (flagged) [[unlikely]] {
    spread(scope);
  }

  if (full && scope.observers != nullptr && end.started) [[unlikely]] {
    report_end(scope, record);
  }
  let_go<Grade>(scope, here, record);
}

/// conclude(), out of line.
void conclude_otherwise(lane& here, subtask_record& record, ending end) noexcept;

/// Gives its verdict to a subtask that will not start, as its scope's flag is set.
inline void discard(scope_node& scope, subtask_record& record) noexcept {
  destroy_callable(record);
  store_unavailable(scope, record, verdict::cancelled);
}

/// Ends a subtask that was forked on a cancelled scope.
void end_unqueued(scope_node& scope, subtask_record& record) noexcept;

}  // namespace taskscope::detail
