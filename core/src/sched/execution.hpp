#pragma once

// The loop that runs a lane's subtasks. What is seldom needed is in execution.cpp.

#include <concepts>
#include <cstddef>

#include "os/hints.hpp"
#include "sched/completion.hpp"
#include "sched/frames.hpp"
#include "sched/joiner_wakeup.hpp"

namespace taskscope::detail {

/// Returns whether to run the subtask now. If not, it has been ended, parked or queued again.
bool admit(lane& here, subtask_record& record) noexcept;

/// Ends a subtask that threw, or left a scope open, or both.
void end_badly(lane& here, subtask_record& record) noexcept;

/// Ends the stop token and the inherit() wrappers of the subtask that has just ended.
void tidy_after_subtask(lane& here) noexcept;

/// Lets the thread give way between two subtasks, if it is a service's.
void reach_checkpoint(const lane& here) noexcept;

/// A subtask that has cancelled its TBB context by hand means its scope. Others use the context
/// after it, so that is restored.
void cancel_for_context(lane& here) noexcept;

[[gnu::always_inline]] inline void check_context(lane& here) noexcept {
  if (rarely(here.task.group->is_group_execution_cancelled())) cancel_for_context(here);
}

struct claimed {
  subtask_record* record = nullptr;
  std::uint8_t cautions = 0;
};

[[gnu::always_inline]] inline bool is_free_to_start(const lane& here, claimed next) noexcept {
  // `withdrawn` comes last, as a source may have cancelled it since the claim.
  return usually(next.cautions == 0) ||
         (next.cautions == subtask_record::has_inputs &&
          usually(readiness_of(next.record->ops->inputs(*next.record)) == readiness::ready) &&
          usually(!here.source.withdrawn.load(std::memory_order_acquire)));
}

/// What the loop may assume. Any lane but the owner's may have a subtask to time.
enum class runs_as : bool { owner, anyone };

template <grade Grade, runs_as Role>
[[gnu::always_inline]] inline void run(thread_state& self, scope_node& scope, thread_state& home,
                                       lane& here, claimed next) noexcept {
  subtask_record& record = *next.record;
  if (!is_free_to_start(here, next) || rarely(scope.cancellation.has_cause()) ||
      (Grade != grade::plain && scope.cancellation.looks_cancelled()) ||
      (Grade == grade::full &&
       (rarely(scope.observers() != nullptr) || rarely(scope.rules->threads != nullptr)))) {
    if (!admit(here, record)) return;
  }
  const bool timed = Role == runs_as::anyone && rarely(&record == here.sample);
  const instant start = timed ? now() : instant{};
  const bool returned = attempt([&] { record.ops->invoke(record); },
                                [&](const failure& caught) { here.thrown = caught; });
  if (timed) here.sample_time = now() - start;
  if (rarely(!returned) || rarely(self.top != here.floor)) return end_badly(here, record);

  destroy_callable(record);
  check_context(here);
  if (Grade == grade::plain && (rarely(here.source.withdrawn.load(std::memory_order_acquire)) ||
                                scope.cancellation.looks_cancelled())) {
    conclude_otherwise(here, record, {.state = verdict::succeeded});
  } else {
    conclude<Grade>(scope, home, here, self, record, {.state = verdict::succeeded});
  }
}

/// Makes the next subtask the lane's current one. Null if there is none, or `go_on` is false; then,
/// unless it has a joiner to wake, it calls `at_end` under the lock, to save the caller taking
/// that.
template <std::invocable AtEnd>
[[gnu::always_inline]] inline claimed claim(thread_state& self, lane& here, bool go_on,
                                            AtEnd at_end) noexcept {
  {
    const owner_guard guard(self);
    if (go_on && !here.queue.empty()) {
      subtask_record& record = here.queue.pop_front();
      here.floor = self.top;
      here.current.store(&record, std::memory_order_relaxed);
      // subtask::cancel() sets the record's flag, and then looks for it under this lock.
      const std::uint8_t cautions =
          record.marks.load(std::memory_order_relaxed) & subtask_record::cautions;
      here.source.withdrawn.store((cautions & subtask_record::withdrawn) != 0,
                                  std::memory_order_relaxed);
      count_up(self.steps);
      return {&record, cautions};
    }
    here.floor = nullptr;
    here.current.store(nullptr, std::memory_order_relaxed);
    here.source.withdrawn.store(false, std::memory_order_relaxed);
    if (usually(!here.has_waiting_joiner)) {
      at_end();
      return {};
    }
    here.has_waiting_joiner = false;
  }
  wake_algorithm_helpers(*here.offers);
  return {};
}

/// Runs subtasks from the queue of one of this thread's lanes, until it is empty or `most` have had
/// their turn. The lane's context is the current one, and its tag is the current one too.
template <grade Grade, runs_as Role, std::invocable AtEnd = void (*)()>
[[gnu::always_inline]] inline void run_queue(
    thread_state& self, scope_node& scope, lane& here, std::size_t most,
    AtEnd at_end = [] {}) noexcept {
  thread_state& home = Role == runs_as::owner ? self : *scope.thread;
  // In the plain grade, one subtask's end looks at the clock and the hosts for the next one's
  // start.
  if (Grade == grade::plain) poll_cancel(scope);
  const frame* const outer = std::exchange(self.running, &here.task);
  for (;;) {
    // Only a scope with max_pending stops early.
    const claimed next = claim(self, here, Grade != grade::full || most-- != 0, at_end);
    if (next.record == nullptr) break;
    run<Grade, Role>(self, scope, home, here, next);
    if (rarely(here.source.stop.is_used()) || rarely(here.task.life != nullptr)) {
      tidy_after_subtask(here);
    }
    if (rarely(self.holder != nullptr)) reach_checkpoint(here);
  }
  self.running = outer;
}

/// run_queue() under the lane's tag, for a caller that has entered the lane's context.
void drain_in_context(lane& here, std::size_t most) noexcept;

/// The same for the scope's owner, wherever it is.
void drain(scope_node& scope, std::size_t most) noexcept;

/// Whether subtasks may run under the context at `where`. If a TBB group has been started under it
/// they may not: a subtask that cancelled the context by hand would cut that group short.
[[gnu::always_inline]] inline bool can_run_subtasks(place where) noexcept {
  return usually(where.top->uncancelled) && usually(is_direct(where)) &&
         usually(!bridge::has_children(*where.group));
}

}  // namespace taskscope::detail
