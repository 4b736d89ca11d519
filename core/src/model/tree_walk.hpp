#pragma once

// Visits a scope and everything that its subtasks have open, on every thread, parents first.
//
// It holds one thread's lock at a time, and needs no memory. To visit a guest it pins it and lets
// go of the scope's lock. A pinned guest cannot leave, so its scope cannot close, and the walk
// finds its place again. A guest that arrives behind the walk has passed through a lock after it,
// and so sees whatever the walk did to its scope.

#include <concepts>
#include <cstddef>
#include <utility>

#include "model/guest.hpp"
#include "model/scope_node.hpp"
#include "model/thread_state.hpp"

namespace taskscope::detail {

/// Called for each lane under its thread's lock. Returning true ends the walk.
template <class F>
concept lane_visitor = std::predicate<F&, lane&>;

/// The node that follows `here` on its thread, or null. A guest there belongs to some scope's list,
/// and is reached from that.
inline lane* node_above(const lane* here) noexcept {
  return here != nullptr && here->above != nullptr && !here->above->is_guest() ? here->above
                                                                               : nullptr;
}

/// Visits `start` and the nodes that its running subtask has open on the same thread.
template <lane_visitor Visitor>
bool walk_thread(lane& start, Visitor visit) noexcept {
  if (visit(start)) return true;
  for (lane* next = node_above(start.floor); next != nullptr; next = node_above(next)) {
    if (visit(*next)) return true;
  }
  return false;
}

/// `guard` holds the lock of the thread that `start` is on, and does so again afterwards. It does
/// not recurse: a tree that has grown on large stacks may be walked on a small one.
template <lane_visitor Visitor>
bool walk(thread_guard& guard, scope_node& start, Visitor& visit) noexcept {
  bool ended = visit(start);
  lane* last = &start;                   // visited on this thread
  lane* next = node_above(start.floor);  // to visit on this thread
  guest* pending = nullptr;              // a guest of `last`, to visit first
  std::size_t pinned = 0;
  for (bool own_guests_begun = false;;) {
    if (!ended && pending != nullptr) {
      pending->pins.fetch_add(1, std::memory_order_relaxed);
      ++pinned;
      last = std::exchange(pending, nullptr);
      guard.move_to(*last->thread);
      ended = visit(*last);
      next = node_above(last->floor);
    } else if (!ended && next != nullptr) {
      last = next;
      ended = visit(*last);
      pending = last->scope->first_guest;
      next = node_above(last);
    } else if (pinned != 0) {
      // Back out through the guest by which the walk came to this thread.
      while (!last->is_guest()) last = last->below;
      auto& entry = static_cast<guest&>(*last);
      last = entry.scope;
      guard.move_to(*last->thread);
      pending = entry.next;
      next = last != &start ? node_above(last) : nullptr;
      entry.pins.fetch_sub(1, std::memory_order_release);
      --pinned;
    } else if (!ended && !std::exchange(own_guests_begun, true)) {
      pending = start.first_guest;
    } else {
      return ended;
    }
  }
}

}  // namespace taskscope::detail
