#pragma once

// The loop that runs a lane's subtasks. What is seldom needed is in execution.cpp.

#include <cstddef>

#include "platform/hints.hpp"
#include "scheduling/completion.hpp"
#include "scheduling/entering.hpp"

namespace taskscope::detail {

/// Returns whether to run the subtask now. If not, it has been ended, parked or queued again.
bool admit(lane& here, subtask_record& record) noexcept;

/// Ends a subtask that threw, or left a scope open, or both.
void end_badly(lane& here, subtask_record& record) noexcept;

void retire_stop_token(lane& here) noexcept;

struct claimed {
  subtask_record* record = nullptr;
  std::uint8_t cautions = 0;
};

[[gnu::always_inline]] inline bool is_free_to_start(const lane& here, claimed next) noexcept {
  // `withdrawn` comes last, as a source may have cancelled it since the claim.
  return usually(next.cautions == 0) ||
         (next.cautions == subtask_record::has_inputs &&
          usually(readiness_of(next.record->ops->inputs(*next.record)) == readiness::ready) &&
          usually(!here.withdrawn.load(std::memory_order_acquire)));
}

template <grade Grade, bool Samples>
[[gnu::always_inline]] inline void run(thread_state& self, scope_node& scope, lane& here,
                                       claimed next) noexcept {
  subtask_record& record = *next.record;

  if (!is_free_to_start(here, next) || (scope.is_threatened() && scope.is_due()) ||
      (Grade == grade::full &&
       (rarely(scope.observers != nullptr) || rarely(scope.threads != nullptr)))) {
    if (!admit(here, record)) return;
  }
  const bool timed = Samples && rarely(&record == here.sample);
  const instant start = timed ? now() : instant{};
  const bool returned = attempt([&] { record.ops->invoke(record); },
                                [&](const failure& caught) { here.thrown = caught; });
  if (timed) here.sample_time = now() - start;
  if (rarely(bridge::is_cancelled(self.neutral))) {  // by hand, which stands for the scope
    self.neutral.reset();
    cancel(scope, cancel_reason::tbb_group);
  }
  if (rarely(!returned) || rarely(self.top != here.floor)) {
    end_badly(here, record);
  } else {
    destroy_callable(record);
    if (Grade == grade::plain &&
        (rarely(here.withdrawn.load(std::memory_order_acquire)) || scope.looks_cancelled())) {
      conclude_otherwise(here, record, {.state = verdict::succeeded});
    } else {
      conclude<Grade>(scope, here, record, {.state = verdict::succeeded});
    }
  }
}

/// Makes the next subtask the lane's current one. Null if there is none, or `go_on` is false; then
/// it usually calls `at_end`, which saves the caller taking the lock again.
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
      here.withdrawn.store((cautions & subtask_record::withdrawn) != 0, std::memory_order_relaxed);
      count_up(self.steps);
      return {&record, cautions};
    }
    here.floor = nullptr;
    here.current.store(nullptr, std::memory_order_relaxed);
    here.withdrawn.store(false, std::memory_order_relaxed);
    if (usually(!here.watched)) {
      at_end();
      return {};
    }
    here.watched = false;
  }
  here.outlet->wake_joiners();
  return {};
}

/// drain(), for a caller that knows the scope's grade, and whether the lane has a sample.
template <grade Grade, bool Samples, std::invocable AtEnd = void (*)()>
[[gnu::always_inline]] inline void drain_as(
    thread_state& self, bridge::dispatcher* dispatcher, scope_node& scope, lane& here,
    std::size_t most, AtEnd at_end = [] {}) noexcept {
  here.exceptions_beneath = self.exceptions_in_flight();
  here.task.group = &neutral_context(self, &scope.context);
  enter(
      self, dispatcher, here.task, here.isolation(),
      [&self, &scope, &here, most, at_end ]() __attribute__((always_inline)) {
        // Only a scope with max_pending stops early.
        std::size_t left = most;
        for (;;) {
          const claimed next = claim(self, here, Grade != grade::full || left-- != 0, at_end);
          if (next.record == nullptr) return;
          run<Grade, Samples>(self, scope, here, next);
          if (rarely(here.stop.is_used())) retire_stop_token(here);
        }
      });
  if (self.running == &self.root) bridge::renew(self.neutral);
}

/// Runs subtasks from the queue of one of this thread's lanes, until it is empty or `most` have
/// had their turn. They run under the thread's neutral context and the lane's isolation tag.
void drain(lane& here, std::size_t most) noexcept;

}  // namespace taskscope::detail
