#include "sched/execution.hpp"

#include <optional>

#include "cancel/listener.hpp"
#include "report/observers.hpp"
#include "sched/offering.hpp"
#include "sched/turn_holder.hpp"
#include "tree/guest.hpp"

namespace taskscope::detail {
namespace {

void skip(lane& here, subtask_record& record, verdict state) noexcept {
  destroy_callable(record);
  conclude_otherwise(here, record, {.state = state, .started = false});
}

// Ends `first`, and all that is queued behind it, in a scope that has a cause.
void discard_all(lane& here, subtask_record& first) noexcept {
  subtask_queue rest;
  {
    const owner_guard guard(here.thread());
    std::swap(rest, here.queue);
  }
  rest.push_front(first);
  for (scope_node& scope = here.scope; !rest.empty();) {
    subtask_record& record = rest.pop_front();
    discard(scope, record);
    let_go<grade::full>(scope, *scope.thread, here, here.thread(), record);
  }
}

// Ends the subtask with what the lane has caught.
void fail(lane& here, subtask_record& record, bool started) noexcept {
  failure thrown =
      *std::exchange(here.thrown, std::nullopt);  // NOLINT(*-unchecked-optional-access)
  thrown.subtask = record.index;
  destroy_callable(record);
  check_context(here);
  conclude_otherwise(here, record,
                     {.state = verdict::failed, .started = started, .thrown = &thrown});
}

// For a lane that may not run subtasks: fails this one, or leaves it to a thread of its own.
void refuse(lane& here, subtask_record& record, const std::exception_ptr& error) noexcept {
  if (!error) {
    requeue(here, record);
    return;
  }
  attempt([&] { std::rethrow_exception(error); },
          [&](const failure& caught) { here.thrown = caught; });
  fail(here, record, false);
}

}  // namespace

[[gnu::noinline]] bool admit(lane& here, subtask_record& record) noexcept {
  if (here.scope.cancellation.recorded() != cause::none) {
    discard_all(here, record);
    return false;
  }
  if (here.source.looks_cancelled()) {
    skip(here, record, verdict::cancelled);
    return false;
  }
  if (record.ops->inputs != nullptr) {
    dependencies& inputs = record.ops->inputs(record);
    readiness found = readiness_of(inputs);
    if (found == readiness::waiting && !here.is_helper())
      found = wait_briefly(here.thread(), inputs);
    if (found == readiness::waiting) {
      if (park(record, inputs)) return false;
      found = readiness_of(inputs);
    }
    // A source may have cancelled it, or the scope, since the look above.
    if (found == readiness::starved || here.source.looks_cancelled()) {
      skip(here, record, found == readiness::starved ? verdict::starved : verdict::cancelled);
      return false;
    }
  }
  if (here.is_helper() && static_cast<helper&>(here.link).refusal != nullptr) {
    refuse(here, record, *static_cast<helper&>(here.link).refusal);
    return false;
  }
  notify(here.scope, &observer::on_subtask_start, record.index);
  return true;
}

[[gnu::noinline]] void tidy_after_subtask(lane& here) noexcept {
  // A token that escaped from a cancelled subtask is stopped by the time the subtask has ended.
  if (here.source.stop.is_used()) retire_token(here.source, here.source.looks_cancelled());
  if (here.task.life != nullptr) end_life(here.thread(), here.task);
}

[[gnu::noinline]] void reach_checkpoint(const lane& here) noexcept {
  here.thread().holder->checkpoint(&here);
}

[[gnu::noinline]] void cancel_for_context(lane& here) noexcept {
  here.task.group->reset();
  cancel(here.scope, cancel_reason::tbb_group);
}

[[gnu::noinline]] void end_badly(lane& here, subtask_record& record) noexcept {
  if (here.thrown) {
    close_since(here.thread(), here.floor->id);
  } else {
    attempt([&] { reject_left_open(here.thread(), here.floor->id, "a subtask"); },
            [&](const failure& caught) { here.thrown = caught; });
    destroy_value(record);
  }
  fail(here, record, true);
}

[[gnu::noinline]] void drain_in_context(lane& here, std::size_t most) noexcept {
  thread_state& self = here.thread();
  const exception_baseline baseline(self);
  bridge::isolate(here.isolation(), [&] {
    if (here.scope.level == grade::plain) {
      run_queue<grade::plain, runs_as::anyone>(self, here.scope, here, most);
    } else {
      run_queue<grade::full, runs_as::anyone>(self, here.scope, here, most);
    }
  });
}

void drain(scope_node& scope, std::size_t most) noexcept {
  lane& own = scope.own_lane;
  if (const place where = scope.thread->here(); can_run_subtasks(where)) {
    own.task.group = where.group;
    drain_in_context(own, most);
  } else {
    enter_context_of(own, [&] { drain_in_context(own, most); });
  }
}

}  // namespace taskscope::detail
