#include <algorithm>
#include <taskscope/this_task.hpp>

#include "calls/opening.hpp"
#include "calls/ownership.hpp"
#include "cancelling/cancellation.hpp"
#include "reporting/messages.hpp"
#include "scheduling/entering.hpp"
#include "threads/vacancy.hpp"

namespace taskscope {

using namespace detail;

namespace {

// Null outside the library's frames. Asking does not make this thread a member of TBB.
[[gnu::always_inline]] inline const frame* current_frame() noexcept {
  const thread_state* const self = current_thread;
  if (self == nullptr || self->running == &self->root) return nullptr;
  return acting_frame(*self, self->here());
}

lane* current_canceller() noexcept {
  const frame* const acting = current_frame();
  return acting != nullptr ? acting->canceller : nullptr;
}

// The caller's own scope, if that has called it: on_fork gets no frame of its own.
const scope_node* scope_calling_back() noexcept {
  if (current_thread == nullptr) return nullptr;
  for (const lane* next = current_thread->top;
       next != &current_thread->bottom && !next->is_guest() && is_owner(*next->scope);
       next = next->below) {
    if (next->scope->phase.load(std::memory_order_relaxed) == scope_phase::busy) return next->scope;
  }
  return nullptr;
}

bool tbb_task_is_cancelled() noexcept {
  if (tbb::this_task_arena::current_thread_index() == tbb::task_arena::not_initialized)
    return false;
  const bridge::context* const group = tbb::task::current_context();
  return group != nullptr && bridge::is_cancelled(*group);
}

[[noreturn]] void throw_cancelled() {
  const lane* const where = current_canceller();
  if (where == nullptr || !looks_cancelled(*where)) throw cancelled_error(cancel_reason::tbb_group);
  throw cancelled_error(apparent_reason(*where), "a task in " + describe(*where->scope));
}

}  // namespace

bool this_task::is_cancelled() noexcept {
  const frame* const acting = current_frame();
  if (acting == nullptr) return tbb_task_is_cancelled();
  return (acting->canceller != nullptr && looks_cancelled(*acting->canceller)) ||
         (acting->host != nullptr && bridge::is_cancelled(*acting->host));
}

void this_task::throw_if_cancelled() {
  if (is_cancelled()) throw_cancelled();
}

std::stop_token this_task::stop_token() {
  lane* const where = current_canceller();
  if (where == nullptr) return {};
  // Under the lock, a cancellation either shows here or finds the token on its walk.
  const thread_guard guard(*where->thread);
  return where->stop.token(looks_cancelled(*where));
}

std::optional<std::chrono::steady_clock::time_point> this_task::deadline() noexcept {
  const lane* const where = current_canceller();
  if (where == nullptr) return std::nullopt;
  const instant due = where->scope->deadline.load(std::memory_order_relaxed);
  return due != never ? std::optional(due) : std::nullopt;
}

void this_task::sleep_until(any_time_point time) {
  const instant end = time.value();
  if (!is_cancelled() && now() < end) {
    // A node of its own puts the sleeper in the path of every cancellation.
    const temporary_node sleeper(lane_kind::sleeper, nullptr, {{}, "sleep"});
    scope_node& node = sleeper.node;
    const vacancy away(*node.thread);
    for (;;) {
      node.signal.take();
      if (node.looks_cancelled() || now() >= end) break;
      node.signal.sleep_until(std::min(end, node.deadline.load(std::memory_order_relaxed)));
    }
  }
  throw_if_cancelled();
}

std::string this_task::scope_path() {
  if (const scope_node* scope = scope_calling_back()) return path_of(*scope);
  const frame* const acting = current_frame();
  return acting != nullptr && acting->enclosing != nullptr ? path_of(*acting->enclosing) : "";
}

void detail::run_blocking(function_ref fn) {
  const vacancy away(this_thread());
  fn();
}

}  // namespace taskscope
