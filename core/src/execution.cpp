#include "execution.hpp"

#include <optional>

#include "completion.hpp"
#include "guest.hpp"
#include "observers.hpp"
#include "queueing.hpp"

namespace taskscope::detail {
namespace {

void skip(lane& here, subtask_record& record, verdict state,
          const failure* thrown = nullptr) noexcept {
  destroy_callable(record);
  conclude_otherwise(here, record, {.state = state, .thrown = thrown, .started = false});
}

// For a lane that may not run subtasks: fails this one, or leaves it to a thread of its own.
void refuse(lane& here, subtask_record& record, const std::exception_ptr& error) noexcept {
  if (!error) {
    requeue(here, record);
    return;
  }
  std::optional<failure> thrown;
  attempt([&] { std::rethrow_exception(error); }, [&](const failure& caught) { thrown = caught; });
  thrown->subtask = record.index;                 // NOLINT(bugprone-unchecked-optional-access)
  skip(here, record, verdict::failed, &*thrown);  // NOLINT(bugprone-unchecked-optional-access)
}

// Returns whether to run the subtask now. If not, it has been ended, parked or queued again.
[[gnu::noinline]] bool admit(lane& here, subtask_record& record) noexcept {
  if (looks_cancelled(here)) {
    skip(here, record, verdict::cancelled);
    return false;
  }
  if (record.ops->inputs != nullptr) {
    dependencies& inputs = record.ops->inputs(record);
    readiness found = readiness_of(inputs);
    if (found == readiness::waiting) {
      if (park(record, inputs)) return false;
      found = readiness_of(inputs);
    }
    if (found == readiness::starved) {
      skip(here, record, verdict::starved);
      return false;
    }
  }
  if (here.is_guest() && static_cast<guest&>(here).refusal != nullptr) {
    refuse(here, record, *static_cast<guest&>(here).refusal);
    return false;
  }
  if (here.scope->observers != nullptr) {
    notify(*here.scope, &observer::on_subtask_start, record.index);
  }
  return true;
}

// A token that escaped from a cancelled subtask is stopped by the time the subtask has ended.
[[gnu::noinline]] void retire_stop_token(lane& here) noexcept {
  if (looks_cancelled(here)) here.stop.source().request_stop();
  const owner_guard guard(*here.thread);
  here.stop.clear();
}

// The subtask threw, or left a scope open, or both.
[[gnu::noinline]] void end_badly(lane& here, subtask_record& record,
                                 std::optional<failure>& thrown) noexcept {
  if (thrown) {
    close_since(*here.thread, here.floor->id);
  } else {
    attempt([&] { reject_left_open(*here.thread, here.floor->id, "a subtask"); },
            [&](const failure& caught) { thrown = caught; });
    destroy_value(record);
  }
  thrown->subtask = record.index;  // NOLINT(bugprone-unchecked-optional-access)
  destroy_callable(record);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  conclude_otherwise(here, record, {.state = verdict::failed, .thrown = &*thrown});
}

// `thrown` is empty, and only there so that it is not made anew for each subtask.
template <bool Plain>
[[gnu::always_inline]] inline void run(thread_state& self, lane& here, subtask_record& record,
                                       std::optional<failure>& thrown) noexcept {
  const scope_node& scope = *here.scope;
  if (looks_cancelled(here) || record.ops->inputs != nullptr ||
      (!Plain && (scope.observers != nullptr || scope.threads != nullptr))) [[unlikely]] {
    if (!admit(here, record)) return;
  }
  const bool returned =
      attempt([&] { record.ops->invoke(record); }, [&](const failure& caught) { thrown = caught; });
  if (!returned || self.top != here.floor) [[unlikely]] {
    end_badly(here, record, thrown);
    thrown.reset();
  } else {
    destroy_callable(record);
    if (Plain && looks_cancelled(here)) [[unlikely]] {
      conclude_otherwise(here, record, {.state = verdict::succeeded});
    } else {
      conclude<Plain>(here, record, {.state = verdict::succeeded});
    }
  }
  if (here.stop.is_used()) [[unlikely]] {
    retire_stop_token(here);
  }
}

// Makes the next subtask the lane's current one. Returns null if there is none, or `go_on` is
// false.
[[gnu::always_inline]] inline subtask_record* claim(thread_state& self, lane& here,
                                                    bool go_on) noexcept {
  bool watched = false;
  {
    const owner_guard guard(self);
    if (go_on && !here.queue.empty()) {
      subtask_record& record = here.queue.pop_front();
      here.floor = self.top;
      here.current.store(&record, std::memory_order_relaxed);
      // subtask::cancel() sets the record's flag, and then looks for it under this lock.
      here.withdrawn.store(record.withdrawn.load(std::memory_order_relaxed),
                           std::memory_order_relaxed);
      count_up(self.steps);
      return &record;
    }
    here.floor = nullptr;
    here.current.store(nullptr, std::memory_order_relaxed);
    watched = std::exchange(here.watched, false);
  }
  if (watched) [[unlikely]] {
    here.outlet().wake_joiners();
  }
  return nullptr;
}

template <bool Plain>
[[gnu::noinline]] void run_queue(thread_state& self, lane& here, std::size_t most) noexcept {
  std::optional<failure> thrown;
  // Only a scope with max_pending, which is not plain, stops early.
  while (subtask_record* record = claim(self, here, Plain || most-- != 0)) {
    run<Plain>(self, here, *record, thrown);
  }
}

}  // namespace

void drain(lane& here, std::size_t most) noexcept {
  thread_state& self = *here.thread;
  enter(self, here.task, here.isolation(), [&self, &here, most] {
    if (here.scope->plain) {
      run_queue<true>(self, here, most);
    } else {
      run_queue<false>(self, here, most);
    }
  });
}

}  // namespace taskscope::detail
