#include "api/ownership.hpp"

#include <string>

#include "report/messages.hpp"

namespace taskscope::detail {
namespace {

[[noreturn]] void throw_wrong_owner(const scope_node& scope, const std::string& call) {
  const thread_state* const self = current_thread;
  const frame* const inside = self != nullptr ? frame_within(scope, self->running) : nullptr;
  const bool forks = call == "fork()";
  std::string problem;
  if ((inside != nullptr && inside->hook) || is_owner(scope)) {
    problem = "one of its own hooks or callbacks. Those may call cancel(), or open another scope.";
  } else if (inside != nullptr) {
    problem = forks
                  ? "one of its own subtasks. Open a nested scope there, or set any_task_may_fork."
                  : "one of its own subtasks. Leave that to the owner; cancel() works anywhere.";
  } else {
    problem = self == scope.thread ? "another task on its owner's thread. "
                                   : "another thread than its owner's. ";
    problem += forks ? "Fork in the task that opened it, or set any_task_may_fork."
                     : "Leave that to the task that opened it; cancel() works anywhere.";
    problem +=
        " task_arena::execute() leaves the caller's task, and in a full arena its thread too: to "
        "run subtasks in an arena, set options.arena.";
    problem += suspension_hint;
  }
  throw wrong_owner_error(describe_from_outside(scope) + ": " + call + " was called from " +
                          problem);
}

}  // namespace

bool is_owner(const scope_node& scope) noexcept {
  const thread_state* const self = current_thread;
  return self == scope.thread && owner_at(self->here()) == owner_at(scope.opened_at);
}

void require_owner(const scope_node& scope, const char* call) {
  if (!is_owner(scope) || scope.phase() == scope_phase::joining) {
    throw_wrong_owner(scope, call);
  }
}

void require_open_owner(const scope_node& scope, const char* call) {
  const scope_phase phase = scope.phase();
  if (phase != scope_phase::closed) require_owner(scope, call);
  if (phase != scope_phase::open) throw_too_late(scope, call);
}

void throw_too_late(const scope_node& scope, const char* call) {
  const bool closed = scope.phase() == scope_phase::closed;
  throw state_error(describe_from_outside(scope) + ": " + call + " was called after " +
                    (closed ? "close()" : "join()") +
                    ". A scope is used once: fork, then join. Open a new one for more work." +
                    (closed ? suspension_hint : ""));
}

const frame* frame_within(const scope_node& scope, const frame* start) noexcept {
  const frame* next = start;
  while (next != nullptr && next->enclosing != &scope) {
    next = next->enclosing != nullptr ? next->enclosing->opened_at.top : next->caller.top;
  }
  return next;
}

}  // namespace taskscope::detail
