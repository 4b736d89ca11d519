#include "calls/closing.hpp"

#include <cstdio>
#include <exception>
#include <string>
#include <taskscope/detail/scope_base.hpp>

#include "calls/joining.hpp"
#include "calls/ownership.hpp"
#include "cancelling/cancellation.hpp"
#include "model/node_pool.hpp"
#include "platform/finally.hpp"
#include "platform/hints.hpp"
#include "reporting/messages.hpp"
#include "reporting/observers.hpp"
#include "threads/vacancy.hpp"

namespace taskscope::detail {
namespace {

scope_node* newest_scope_since(const thread_state& self, std::uint64_t id) noexcept {
  for (lane* next = self.top; next->id > id; next = next->below) {
    if (next->kind == lane_kind::scope) return next->scope;
  }
  return nullptr;
}

// Whether an exception is unwinding the running task. One that is unwinding a waiter beneath it
// does not count, or what a subtask reports would depend on which thread runs it.
bool is_unwinding(const thread_state& self) noexcept {
  const unsigned exceptions = self.exceptions_in_flight();
  if (exceptions <= self.exceptions_at_wait) return false;
  const lane* const running = self.running_lane();
  return running == nullptr || exceptions > running->exceptions_beneath;
}

void wind_up(scope_node& node) noexcept {
  if (node.is_live()) {
    if (node.kind == lane_kind::scope) cancel(node, cancel_reason::closed);
    complete(node);
    node.thread->heap.collect();
  }
  if (node.has_own_station()) node.own_station.recall();  // if join() has left it
  node.home_arena.reset();                                // it would hold up tbb::finalize
  node.stop_link.reset();                                 // waits for its callback
  if (node.own_station.vacated_at != 0) reoccupy(node.own_station);
  if (node.observers != nullptr) {
    node.failures.report_unthrown(node);
    notify(node, &observer::on_close);
  }
}

// The caller holds the lock of the node's thread.
[[gnu::always_inline]] inline void leave_tree(thread_state& self, scope_node& node) noexcept {
  self.unlink(node);
  node.phase.store(scope_phase::closed, std::memory_order_relaxed);
}

// Closes the scope after those that its owner opened later, and reports those.
void close_in_order(scope_node& scope) {
  thread_state& self = *scope.thread;
  const finally close_all([&] {
    close_since(self, scope.id);
    close_node(scope);
  });
  const scope_node* const later = newest_scope_since(self, scope.id);
  if (later != nullptr && !is_unwinding(self)) {
    throw structure_error(describe(scope) + " was closed while " + describe(*later) +
                          ", opened after it, was still open. Both are closed now. Close scopes in "
                          "the reverse order of opening, as local variables are.");
  }
}

// The frame beneath any calls of with(), within() and shielded().
const frame* outermost(const frame* start) noexcept {
  while (start->caller.top != nullptr) start = start->caller.top;
  return start;
}

[[noreturn]] void die_of_foreign_destruction(const scope_node& scope) noexcept {
  std::fprintf(stderr,
               "taskscope: %s was destroyed, while open, by another thread or task than its owner. "
               "Its subtasks cannot be waited for from here. Call close() in the owner first.\n",
               describe_from_outside(scope).c_str());
  std::terminate();
}

[[gnu::noinline]] void destroy_with_care(scope_node& scope) {
  const finally give_back([&] { recycle(scope); });
  const scope_phase phase = scope.phase.load(std::memory_order_relaxed);
  const thread_state* const self = current_thread;
  if (phase == scope_phase::closed) {
    // If close() was called in another arena, the runner can be reached now.
    if (self == scope.thread && scope.own_station.runner.is_queued()) scope.own_station.recall();
    return;
  }
  if (self != scope.thread || phase == scope_phase::busy ||
      outermost(self->running) != outermost(scope.opened_at.top)) {
    die_of_foreign_destruction(scope);
  }
  close_in_order(scope);
  if (phase == scope_phase::open && scope.forked.load(std::memory_order_relaxed) != 0 &&
      !is_unwinding(*self)) {
    throw state_error(describe(scope) +
                      " was left without join(), so its subtasks have been cancelled. Call join(), "
                      "or close() to leave early.");
  }
}

}  // namespace

[[gnu::noinline]] void close_node(scope_node& node) noexcept {
  if (node.is_live() || node.needs_cleaning.load(std::memory_order_relaxed)) wind_up(node);
  const owner_guard guard(*node.thread);
  leave_tree(*node.thread, node);
}

[[gnu::noinline]] void close_and_recycle(scope_node& node) noexcept {
  close_node(node);
  recycle(node);
}

void close_since(thread_state& self, std::uint64_t id) noexcept {
  while (scope_node* newest = newest_scope_since(self, id)) close_node(*newest);
}

void reject_left_open(thread_state& self, std::uint64_t id, const char* who) {
  const finally close_all([&] { close_since(self, id); });
  throw structure_error(describe(*self.top->scope) + " was left open by " + who +
                        ", and has been closed. Join or close a scope where it is opened.");
}

void scope_base::close() {
  if (node_->phase.load(std::memory_order_relaxed) == scope_phase::closed) return;
  require_owner(*node_, "close()");
  close_in_order(*node_);
}

scope_base::~scope_base() noexcept(false) {
  scope_node& scope = *node_;
  thread_state* const self = current_thread;
  if (rarely(self != home_) || rarely(self->top != &scope) ||
      rarely(self->running != scope.opened_at.top) ||
      rarely(scope.phase.load(std::memory_order_relaxed) != scope_phase::joined)) {
    destroy_with_care(scope);
  } else if (rarely(scope.needs_cleaning.load(std::memory_order_relaxed)) ||
             rarely(bridge::has_children(scope.context)) || rarely(!has_room_for_node(self))) {
    close_and_recycle(scope);
  } else {
    self->lock.lock_as_owner_and([&scope, self](biased_lock::ticket held) {
      leave_tree(*self, scope);
      biased_lock::unlock(held);
      keep(scope, self);
    });
  }
}

}  // namespace taskscope::detail
