#pragma once

// Visits a scope and everything that its subtasks have open, on every thread, parents first.
//
// It holds one thread's lock at a time, and needs no memory. To visit a guest it pins it and lets
// go of the scope's lock. A pinned guest cannot leave, so its scope cannot close, and the walk
// finds its place again. A guest that arrives behind the walk has passed through a lock after it,
// and so sees whatever the walk did to its scope.

#include <concepts>

#include "model/guest.hpp"
#include "model/scope_node.hpp"
#include "model/thread_state.hpp"

namespace taskscope::detail {

/// Called for each lane under its thread's lock. Returning true ends the walk.
template <class F>
concept lane_visitor = std::predicate<F&, lane&>;

/// Visits `start` and the nodes that its running subtask has open on the same thread. A guest above
/// them belongs to some scope's list, and is reached from there.
template <lane_visitor Visitor>
bool walk_thread(lane& start, Visitor visit) noexcept {
  if (visit(start)) return true;
  if (start.floor == nullptr) return false;
  for (lane* next = start.floor->above; next != nullptr && !next->is_guest(); next = next->above) {
    if (visit(*next)) return true;
  }
  return false;
}

/// `guard` holds the lock of the thread that `start` is on.
template <lane_visitor Visitor>
bool walk(thread_guard& guard, lane& start, Visitor& visit) noexcept;

template <lane_visitor Visitor>
bool walk_guests(thread_guard& guard, scope_node& scope, Visitor& visit) noexcept {
  bool ended = false;
  for (guest* next = scope.first_guest; next != nullptr && !ended; next = next->next) {
    next->pins.fetch_add(1, std::memory_order_relaxed);
    guard.unlocked([&] {
      thread_guard visiting(*next->thread);
      ended = walk(visiting, *next, visit);
    });
    next->pins.fetch_sub(1, std::memory_order_release);
  }
  return ended;
}

template <lane_visitor Visitor>
bool walk(thread_guard& guard, lane& start, Visitor& visit) noexcept {
  if (walk_thread(start, [&](lane& next) {
        return visit(next) || (&next != &start && walk_guests(guard, *next.scope, visit));
      })) {
    return true;
  }
  return !start.is_guest() && walk_guests(guard, *start.scope, visit);
}

}  // namespace taskscope::detail
