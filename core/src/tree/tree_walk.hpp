#pragma once

// Visits a scope and everything that its subtasks have open, on every thread, parents first.
//
// It holds one thread's lock at a time, and needs no memory. To visit a guest it pins it and lets
// go of the scope's lock. A pinned guest cannot leave, so its scope cannot close, and the walk
// finds its place again. A guest that arrives behind the walk has passed through a lock after it,
// and so sees whatever the walk did to its scope.

#include <cassert>
#include <concepts>
#include <cstddef>
#include <utility>

#include "tree/guest.hpp"
#include "tree/scope_node.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// Called for each link under its thread's lock. Returning true ends the walk.
template <class F>
concept link_visitor = std::predicate<F&, tree_link&>;

/// The link that follows `here` on its thread, or null. A guest there belongs to some scope's list,
/// and is reached from that.
inline tree_link* next_above(const tree_link* here) noexcept {
  tree_link* const next = here != nullptr ? here->above : nullptr;
  return next != nullptr && !next->is_guest() ? next : nullptr;
}

/// The first link that the code running in `start` has opened on its thread, or null.
inline tree_link* first_inside(tree_link& start) noexcept {
  const lane* const runs = lane_of(start);
  return next_above(runs != nullptr ? runs->floor : &start);
}

/// `guard` holds the lock of the thread that `start` is on, and does so again afterwards. It does
/// not recurse: a tree that has grown on large stacks may be walked on a small one.
template <link_visitor Visitor>
bool walk(thread_guard& guard, cancel_scope& start, Visitor visit) noexcept {
  assert(start.thread->lock.is_locked());
  bool ended = visit(start);
  tree_link* last = &start;               // visited on this thread
  tree_link* next = first_inside(start);  // to visit on this thread
  guest* pending = nullptr;               // a guest of `last`, to visit first
  std::size_t pinned = 0;
  for (bool own_guests_begun = false;;) {
    if (!ended && pending != nullptr) {
      pending->pins.add();
      ++pinned;
      last = std::exchange(pending, nullptr);
      guard.move_to(*last->thread);
      ended = visit(*last);
      next = first_inside(*last);
    } else if (!ended && next != nullptr) {
      last = next;
      ended = visit(*last);
      const cancel_scope* const scope = scope_of(*last);
      pending = scope != nullptr ? scope->guests.front() : nullptr;
      next = next_above(last);
    } else if (pinned != 0) {
      // Back out through the guest by which the walk came to this thread.
      while (!last->is_guest()) last = last->below;
      auto& entry = static_cast<guest&>(*last);
      last = &entry.scope;
      guard.move_to(*last->thread);
      pending = intrusive_list<guest>::next(entry);
      next = last != &start ? next_above(last) : nullptr;
      entry.pins.remove();
      --pinned;
    } else if (!ended && !std::exchange(own_guests_begun, true)) {
      pending = start.guests.front();
    } else {
      return ended;
    }
  }
}

}  // namespace taskscope::detail
