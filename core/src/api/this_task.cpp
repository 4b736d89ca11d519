#include <taskscope/this_task.hpp>

#include "cancel/cancellation.hpp"
#include "cancel/listener.hpp"
#include "report/messages.hpp"
#include "sched/declared_wait.hpp"
#include "sched/turn_holder.hpp"
#include "tree/current_place.hpp"

namespace taskscope {

using namespace detail;

namespace {

cancel_source* current_canceller() noexcept { return surroundings(current_place()).canceller; }

}  // namespace

bool this_task::is_cancelled() noexcept {
  const place where = current_place();
  const frame* const acting = acting_frame(where);
  return usually(acting != nullptr) ? looks_cancelled(*acting)
                                    : where.group->is_group_execution_cancelled();
}

void this_task::throw_if_cancelled() {
  if (is_cancelled()) throw_cancelled(surroundings(current_place()));
}

std::stop_token this_task::stop_token() {
  cancel_source* const source = current_canceller();
  return source != nullptr ? token_of(*source) : std::stop_token();
}

std::optional<std::chrono::steady_clock::time_point> this_task::deadline() noexcept {
  const cancel_source* const source = current_canceller();
  const instant due = source != nullptr ? source->scope->cancellation.deadline() : never;
  return due != never ? std::optional(due) : std::nullopt;
}

void this_task::sleep_until(any_time_point time) {
  const frame task = surroundings(current_place());
  wake_signal signal;
  wait_declared(task, signal, time.value(), [] { return false; });
  if (looks_cancelled(task)) throw_cancelled(task);
}

void this_task::yield() {
  const thread_state* const self = current_thread;
  if (self != nullptr && self->holder != nullptr) self->holder->checkpoint(nullptr);
  throw_if_cancelled();
}

std::string this_task::scope_path() {
  const cancel_scope* const scope = surroundings(current_place()).enclosing;
  return scope != nullptr ? path_of(*scope) : "";
}

void detail::run_blocking(function_ref fn) {
  const blocking_guard blocked(this_thread(), wait_kind::declared);
  fn();
}

}  // namespace taskscope
