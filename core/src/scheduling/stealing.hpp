#pragma once

// Taking subtasks from another lane, and running them as a guest.
//
// Every queue is guarded by its thread's lock, so a subtask is claimed exactly once. A thief takes
// a hold on the scope under that same lock, and keeps it until its own lane is empty. So a scope is
// done exactly when its own queue is empty and nobody holds it, and nothing is counted for each
// subtask. What a thief takes goes in its lane's queue, where it can be taken again.

#include <cstdint>

#include "model/guest.hpp"
#include "model/scope_node.hpp"
#include "scheduling/pace.hpp"

namespace taskscope::detail {

/// Subtasks on their way to a guest, with a hold on their scope and one of its slots.
struct loot {
  scope_node* scope = nullptr;
  subtask_queue batch;
  std::uint32_t owner_steps = 0;  // of the scope's thread, when they were taken

  explicit operator bool() const noexcept { return scope != nullptr; }
};

/// Whether the lane has a subtask that may start now. The caller holds its thread's lock.
inline bool can_start(const lane& source) noexcept {
  // Slots are counted under the lock of the scope's thread, which a guest's lock is not.
  return !source.queue.empty() &&
         (source.is_guest() ? source.scope->max_concurrency == 0 : source.scope->has_free_slot());
}

/// Whether just any thread may start it.
inline bool can_steal(const lane& source) noexcept {
  return can_start(source) && source.scope->threads == nullptr;
}

/// Takes the oldest subtasks of a lane that can_start(), under its thread's lock: half at most.
loot take(lane& source, std::size_t most = 1) noexcept;

/// How long a guest keeps coming back to the scope's own queue.
enum class stay : std::uint8_t {
  not_at_all,
  while_it_pays,      // a TBB worker
  while_standing_in,  // a spare thread
  while_there_is_work,
};

/// Attaches the guest, and runs the loot and more as `policy` says. It takes none after `until`.
void work_as(guest& here, loot work, stay policy, pace& timing, instant until = never) noexcept;

/// The same, and then it leaves, which gives up the hold.
inline void serve(guest& here, const loot& work, stay policy) noexcept {
  pace timing;
  work_as(here, work, policy, timing);
  here.detach();
}

/// A lane for the loot's scope on this thread.
inline guest guest_for(thread_state& self, const loot& work) noexcept {
  return {lane_kind::helper, self, *work.scope, *work.scope->task.inherited};
}

}  // namespace taskscope::detail
