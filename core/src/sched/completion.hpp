#pragma once

// The end of a subtask: its verdict, the joiner's decision, and letting go of its record.

#include "cancel/cancellation.hpp"
#include "os/hints.hpp"
#include "report/failures.hpp"
#include "sched/frames.hpp"
#include "sched/graph.hpp"
#include "sched/hook_turn.hpp"
#include "tree/record_life.hpp"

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
  ::new (&record.error)
      std::exception_ptr(is_last_holder(record) ? nullptr : explain_verdict(scope, state));
  record.state.store(state, std::memory_order_release);
}

/// Stores any verdict but success. It drops a result that came too late, and logs an exception.
void record_no_result(scope_node& scope, subtask_record& record, verdict state,
                      ending end) noexcept;

/// A frame for one of the scope's hooks, which sees the scoped values of open().
[[gnu::always_inline]] inline frame hook_frame(scope_node& scope, const lineage& line,
                                               bridge::context* group) noexcept {
  return {.group = group,
          .inherited = &line,
          .canceller = scope.hook_source != nullptr ? scope.hook_source : &scope.whole,
          .enclosing = &scope,
          .hook = true};
}

/// Logs what on_complete has thrown, unless that is only the scope's cancellation passing through.
void note_hook_failure(scope_node& scope, const frame& hook, const failure& thrown) noexcept;

/// Calls on_complete, and returns whether to cancel the scope.
[[gnu::always_inline]] inline bool call_on_complete(scope_node& scope, lane& here,
                                                    subtask_record& record) noexcept {
  frame hook = hook_frame(scope, *here.task.inherited, here.task.group);
  hook.uncancelled = hook.in_domain = true;
  bool cancels = true;
  attempt(
      [&]() __attribute__((always_inline)) {
        call_in(here.thread(), hook, "on_complete()",
                [&] { cancels = scope.hooks->on_complete(scope.joiner, record); });
      },
      [&](const failure& thrown) {
        cancels = true;
        note_hook_failure(scope, hook, thrown);
      });
  return cancels;
}

void report_end(const scope_node& scope, const subtask_record& record) noexcept;
void count_towards_room(scope_node& scope) noexcept;

/// The last step for every subtask that was queued. `home` is the scope's thread.
template <grade Grade>
[[gnu::always_inline]] inline void let_go(scope_node& scope, thread_state& home, lane& here,
                                          thread_state& self, subtask_record& record) noexcept {
  if (edge* dependents = finish(record, home, self); rarely(dependents != nullptr)) {
    release_dependents(here, dependents);
  }
  if (Grade == grade::full && scope.rules->max_pending != 0 && here.is_helper()) {
    count_towards_room(scope);
  } else {
    count_up(here.finished);
  }
}

/// Ends a subtask whose callable has been destroyed. The plain grade promises a success, in a
/// scope that has just been seen not to be cancelled.
template <grade Grade>
[[gnu::always_inline]] inline void conclude(scope_node& scope, thread_state& home, lane& here,
                                            thread_state& self, subtask_record& record,
                                            ending end) noexcept {
  constexpr bool plain = Grade == grade::plain;
  const bool takes_turn = !plain && scope.hook_source != nullptr && !poll_cancel(scope);
  if (takes_turn) scope.turn->take(scope, self);

  // This is the subtask's turn: from here on its state is what the joiner is told, or unavailable.
  const bool too_late = !plain && poll_cancel(scope);
  verdict state = end.state;
  if (too_late) {
    state = verdict::cancelled;
  } else if (!plain && here.source.withdrawn.load(std::memory_order_acquire)) {
    state = verdict::withdrawn;
  }
  if (state == verdict::succeeded) [[likely]] {
    record.state.store(state, std::memory_order_release);
  } else {
    record_no_result(scope, record, state, end);
  }
  const bool tells =
      !plain && !too_late && (state != verdict::succeeded || scope.hooks->hears_success);
  const bool cancels = tells && call_on_complete(scope, here, record) && !poll_cancel(scope) &&
                       flag(scope, own(cancel_reason::joiner));
  if (takes_turn) scope.turn->give_up(scope, self);
  if (cancels) [[unlikely]] {
    propagate(scope, role::canceller);
  }

  if (Grade == grade::full && scope.observers() != nullptr && end.started) [[unlikely]] {
    report_end(scope, record);
  }
  let_go<Grade>(scope, home, here, self, record);
}

/// conclude(), out of line.
void conclude_otherwise(lane& here, subtask_record& record, ending end) noexcept;

/// Gives its verdict to a subtask that will not start, as its scope has a cause.
inline void discard(scope_node& scope, subtask_record& record) noexcept {
  destroy_callable(record);
  store_unavailable(scope, record, verdict::cancelled);
}

/// Ends a subtask that was forked on a cancelled scope.
void end_unqueued(scope_node& scope, subtask_record& record) noexcept;

}  // namespace taskscope::detail
