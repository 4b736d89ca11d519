#include "api/closing.hpp"

#include <cstdio>
#include <exception>
#include <string>
#include <taskscope/detail/scope_base.hpp>

#include "api/joining.hpp"
#include "api/ownership.hpp"
#include "api/scope_extras.hpp"
#include "cancel/cancellation.hpp"
#include "cancel/listener.hpp"
#include "os/finally.hpp"
#include "os/hints.hpp"
#include "report/failures.hpp"
#include "report/last_words.hpp"
#include "report/messages.hpp"
#include "report/observers.hpp"
#include "sched/offering.hpp"
#include "sched/recursion.hpp"
#include "tree/node_pool.hpp"

namespace taskscope::detail {
namespace {

scope_node* newest_scope_since(const thread_state& self, std::uint64_t id) noexcept {
  for (tree_link* next = self.top; next->id > id; next = next->below) {
    if (next->kind == link_kind::scope) return static_cast<scope_node*>(next);
  }
  return nullptr;
}

// The caller holds the lock of the node's thread.
[[gnu::always_inline]] inline void unlink(thread_state& self, cancel_scope& node) noexcept {
  assert(node.phase() == scope_phase::joined);
  self.unlink(node);
  node.enter(scope_phase::closed);
}

// An arena that is kept would hold up tbb::finalize, and a factory may own things.
void release_rules(scope_node& scope) noexcept {
  if (scope.rules == &default_rules) return;
  scope.extras->threads.reset();
  scope.extras->arena.reset();
  scope.extras->home_arena.reset();
}

// Cancels what is unfinished, waits for it, and takes the scope out of the tree.
[[gnu::noinline]] void close_scope(scope_node& scope) noexcept {
  const bool join_returned = !scope.is_live() && asks_joiner(scope);
  if (scope.is_live()) {
    cancel(scope, cancel_reason::closed);
    join_subtasks(scope);
  }
  scope.thread->heap.collect_after(scope.forked.load(std::memory_order_relaxed));
  if (scope.hook_source != nullptr && scope.hook_source->stop.is_used()) {
    retire_token(*scope.hook_source, scope.hook_source->recorded() != cause::none);
  }
  deactivate(scope, join_returned);
  const bool stands_alone = scope.has_own_steal_point();
  steal_point& offers = *scope.own_lane.offers;
  if (stands_alone && offers.has_runner()) withdraw_runner(offers);
  if (scope.line().root == &scope) scope.line().spares->reset();
  leave_tree(scope);
  if (stands_alone) scope.line().spares->forget(offers);
  release_rules(scope);
}

// Until now a closed scope's messages needed its name.
void reset_and_recycle(scope_node& scope) noexcept {
  if (scope_details* const details = scope.details) {
    details->name.clear();
    details->reserve = {};
    details->observers = nullptr;
    details->kept_observers.reset();
  }
  recycle(scope);
}

// Closes the scope after those that its owner opened later, and reports those.
void close_in_order(scope_node& scope) {
  thread_state& self = *scope.thread;
  const finally close_all([&] {
    close_since(self, scope.id);
    close_scope(scope);
  });
  const scope_node* const later = newest_scope_since(self, scope.id);
  if (later != nullptr && !self.is_unwinding()) {
    throw_from_destructor<structure_error>(
        describe(scope) + " was closed while " + describe(*later) +
        ", opened after it, was still open. Both are closed now. Close scopes in the reverse order "
        "of opening, as local variables are." +
        suspension_hint);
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
               "Its subtasks cannot be waited for from here. Call close() in the owner first.%s\n",
               describe_from_outside(scope).c_str(), suspension_hint);
  std::terminate();
}

[[gnu::noinline]] void destroy_in_general(scope_node& scope) {
  const finally give_back([&] { reset_and_recycle(scope); });
  const scope_phase phase = scope.phase();
  const thread_state* const self = current_thread;
  if (phase == scope_phase::closed) return;
  if (self != scope.thread || phase == scope_phase::joining ||
      outermost(self->running) != outermost(scope.opened_at.top)) {
    die_of_foreign_destruction(scope);
  }
  close_in_order(scope);
  if (phase == scope_phase::open && scope.forked.load(std::memory_order_relaxed) != 0 &&
      !self->is_unwinding()) {
    throw_from_destructor<state_error>(
        describe(scope) +
        " was left without join(), so its subtasks have been cancelled. Call join(), or close() to "
        "leave early.");
  }
}

}  // namespace

void deactivate(cancel_scope& node, bool join_returned) noexcept {
  if (node.details != nullptr) node.details->stop_link.reset();  // waits for its callback
  end_token_watch(node.whole);
  report_unthrown(node, join_returned);
  notify(node, &observer::on_close);
}

void leave_tree(cancel_scope& node) noexcept {
  const owner_guard guard(*node.thread);
  unlink(*node.thread, node);
}

[[gnu::noinline]] void close_and_recycle(scope_node& scope) noexcept {
  close_scope(scope);
  reset_and_recycle(scope);
}

void discard_unopened(scope_node& scope) noexcept {
  scope.enter(scope_phase::closed);
  release_rules(scope);
  reset_and_recycle(scope);
}

void close_since(thread_state& self, std::uint64_t id) noexcept {
  while (scope_node* newest = newest_scope_since(self, id)) close_scope(*newest);
}

void scope_base::close() {
  if (node_->phase() == scope_phase::closed) return;
  require_owner(*node_, "close()");
  close_in_order(*node_);
}

scope_base::~scope_base() noexcept(false) {
  scope_node& scope = *node_;
  thread_state* const self = current_thread;
  if (rarely(self != home_) || rarely(self->top != &scope) ||
      rarely(self->running != scope.opened_at.top) ||
      rarely(scope.phase() != scope_phase::joined)) {
    destroy_in_general(scope);
  } else if (rarely(scope.needs_reset()) || rarely(!has_room_for_node(*self))) {
    close_and_recycle(scope);
  } else {
    self->lock.lock_as_owner_and([&scope, self](biased_lock::ticket held) {
      unlink(*self, scope);
      biased_lock::unlock(held);
      push_node(*self, scope);
    });
  }
}

}  // namespace taskscope::detail
