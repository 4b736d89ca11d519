#include "sched/blocking_guard.hpp"

#include <cerrno>
#include <utility>

#include "os/finally.hpp"
#include "sched/joiner_wakeup.hpp"
#include "sched/turn_holder.hpp"
#include "tree/guest.hpp"

namespace taskscope::detail {
namespace {

// The tree that the thread enters at this link, which is then a root or a guest; else null.
spare_demand* tree_entered_at(tree_link& link) noexcept {
  if (link.is_guest()) return static_cast<guest&>(link).spares;
  if (link.kind != link_kind::scope) return nullptr;
  const lineage& line = static_cast<scope_node&>(link).line();
  return line.root == &link ? line.spares : nullptr;
}

// Changes the thread's depth of blocking, and returns its innermost lane, or null.
lane* set_blocked(thread_state& self, unsigned depth) noexcept {
  lane* innermost = nullptr;
  bool has_waiting_joiner = false;
  {
    const owner_guard guard(self);
    self.blocked = depth;
    for (tree_link* next = self.bottom.above; next != nullptr; next = next->above) {
      lane* const runs = lane_of(*next);
      if (runs == nullptr) continue;
      innermost = runs;
      has_waiting_joiner = std::exchange(runs->has_waiting_joiner, false) || has_waiting_joiner;
    }
  }
  for (tree_link* next = self.bottom.above; has_waiting_joiner && next != nullptr;
       next = next->above) {
    const lane* const runs = lane_of(*next);
    if (runs != nullptr && &runs->offers->base() == runs) wake_algorithm_helpers(*runs->offers);
  }
  return innermost;
}

}  // namespace

blocking_guard::blocking_guard(thread_state& self, wait_kind kind) noexcept
    : self_(self), kind_(kind) {
  if (self.running->anchor != nullptr) self.running->anchor->attach();
  const lane* const innermost = set_blocked(self, self.blocked + 1);
  self.lock.unbias();
  if (self.holder != nullptr && self.blocked == 1) {
    self.holder->begin_wait(kind);
    if (self.holder->is_spare()) spare_demand::begin_wait_on_spare(kind);
  }

  const spare_demand* last = nullptr;  // a tree's links on one thread mostly follow each other
  for (tree_link* next = self.bottom.above; next != nullptr; next = next->above) {
    spare_demand* const tree = tree_entered_at(*next);
    if (tree == nullptr || std::exchange(last, tree) == tree || next->blocked_at != 0) continue;
    next->blocked_at = self.blocked;
    const bool is_nearest = innermost != nullptr && innermost->task.inherited->spares == tree;
    tree->add_blocked(self, kind, is_nearest ? innermost->offers : nullptr);
  }
}

blocking_guard::~blocking_guard() {
  const finally keep_errno([error = errno] { errno = error; });  // that of the blocking call
  for (tree_link* next = self_.bottom.above; next != nullptr; next = next->above) {
    if (next->blocked_at != self_.blocked) continue;
    next->blocked_at = 0;
    tree_entered_at(*next)->remove_blocked(self_, kind_);
  }
  set_blocked(self_, self_.blocked - 1);
  self_.read_clock();
  if (self_.holder != nullptr && self_.blocked == 0) {
    if (self_.holder->is_spare()) spare_demand::end_wait_on_spare(kind_);
    self_.holder->end_wait(kind_);
  }
}

void count_as_blocked(scope_node& root) noexcept {
  root.blocked_at = root.thread->blocked;
  root.line().spares->add_blocked(*root.thread, wait_kind::declared, nullptr);
}

}  // namespace taskscope::detail
