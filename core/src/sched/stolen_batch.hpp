#pragma once

// Taking subtasks from another lane.
//
// Every queue is guarded by its thread's lock, so a subtask is claimed exactly once. A thief takes
// a hold on the scope under that same lock, and keeps it until its own lane is empty. So a scope is
// done exactly when its own queue is empty and nobody holds it, and nothing is counted for each
// subtask. What a thief takes goes in its lane's queue, where it can be taken again.
//
// The caller of each function here holds the lock of the lane's thread.

#include <cassert>
#include <cstddef>
#include <cstdint>

#include "tree/scope_node.hpp"
#include "tree/steal_point.hpp"

namespace taskscope::detail {

/// Subtasks on their way to a helper, with a hold on their scope and one of its slots.
struct stolen_batch {
  scope_node* scope = nullptr;
  subtask_queue subtasks;
  std::uint32_t owner_steps = 0;  // of the scope's thread, when they were taken

  explicit operator bool() const noexcept { return scope != nullptr; }
};

/// Whether the lane has a subtask that just any thread may start now.
inline bool can_steal(const lane& source) noexcept {
  assert(source.thread().lock.is_locked());
  const scope_node& scope = source.scope;
  // Slots are counted under the lock of the scope's thread, which a helper's lock is not.
  return !source.queue.empty() && scope.rules->threads == nullptr &&
         scope.waiting_for_hooks.load(std::memory_order_relaxed) == 0 &&
         (source.is_helper() ? scope.rules->max_concurrency == 0 : scope.has_free_slot());
}

enum class search_order : bool { outermost, innermost };

/// A blocked task is most likely to be waiting for the subtasks nearest to it.
inline search_order search_order_for(const thread_state& victim) noexcept {
  return victim.blocked != 0 ? search_order::innermost : search_order::outermost;
}

/// One of the steal point's lanes that can_steal(), or null.
lane* find_work(const steal_point& point, search_order order = search_order::outermost) noexcept;

/// The lane's oldest subtasks: half of them at most.
subtask_queue take_oldest(lane& source, std::size_t most) noexcept;

/// The same, as a batch, from a lane that has some and a free slot.
stolen_batch steal(lane& source, std::size_t most = 1) noexcept;

}  // namespace taskscope::detail
