#include "scheduling/execution.hpp"

#include <optional>

#include "model/guest.hpp"
#include "reporting/observers.hpp"
#include "scheduling/queueing.hpp"

namespace taskscope::detail {
namespace {

void skip(lane& here, subtask_record& record, verdict state) noexcept {
  destroy_callable(record);
  conclude_otherwise(here, record, {.state = state, .started = false});
}

// Ends `first`, and all that is queued behind it, in a scope whose flag is set.
void discard_all(lane& here, subtask_record& first) noexcept {
  subtask_queue rest;
  {
    const owner_guard guard(*here.thread);
    std::swap(rest, here.queue);
  }
  rest.push_front(first);
  for (scope_node& scope = *here.scope; !rest.empty();) {
    subtask_record& record = rest.pop_front();
    discard(scope, record);
    let_go<grade::full>(scope, here, record);
  }
}

// Ends the subtask with what the lane has caught.
void fail(lane& here, subtask_record& record, bool started) noexcept {
  failure thrown =
      *std::exchange(here.thrown, std::nullopt);  // NOLINT(*-unchecked-optional-access)
  thrown.subtask = record.index;
  destroy_callable(record);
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
  if (here.scope->why.load(std::memory_order_acquire) != cause::none) {
    discard_all(here, record);
    return false;
  }
  if (looks_cancelled(here)) {
    skip(here, record, verdict::cancelled);
    return false;
  }
  if (record.ops->inputs != nullptr) {
    dependencies& inputs = record.ops->inputs(record);
    readiness found = readiness_of(inputs);
    if (found == readiness::waiting && !here.is_guest()) found = outwait(*here.thread, inputs);
    if (found == readiness::waiting) {
      if (park(record, inputs)) return false;
      found = readiness_of(inputs);
    }
    // A source may have cancelled it, or the scope, since the look above.
    if (found == readiness::starved || looks_cancelled(here)) {
      skip(here, record, found == readiness::starved ? verdict::starved : verdict::cancelled);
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

[[gnu::noinline]] void end_badly(lane& here, subtask_record& record) noexcept {
  if (here.thrown) {
    close_since(*here.thread, here.floor->id);
  } else {
    attempt([&] { reject_left_open(*here.thread, here.floor->id, "a subtask"); },
            [&](const failure& caught) { here.thrown = caught; });
    destroy_value(record);
  }
  fail(here, record, true);
}

[[gnu::noinline]] void drain(lane& here, std::size_t most) noexcept {
  thread_state& self = *here.thread;
  if (here.scope->needs == grade::plain) {
    drain_as<grade::plain, true>(self, self.current_dispatcher(), *here.scope, here, most);
  } else {
    drain_as<grade::full, true>(self, self.current_dispatcher(), *here.scope, here, most);
  }
}

}  // namespace taskscope::detail
