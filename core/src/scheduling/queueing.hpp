#pragma once

// Putting a subtask where it will be found.

#include "model/scope_node.hpp"
#include "model/thread_state.hpp"

namespace taskscope::detail {

/// Queues a new subtask on one of this thread's lanes.
[[gnu::always_inline]] inline void push(thread_state& self, lane& target,
                                        subtask_record& record) noexcept {
  const auto append = [](biased_lock::ticket held, thread_state& owner, lane& to,
                         subtask_record& added) {
    to.queue.push_back(added);
    count_up(owner.steps);
    station& outlet = *to.outlet;
    const bool wanted = outlet.attention;
    biased_lock::unlock(held);
    if (rarely(wanted)) outlet.offer();
  };
  self.lock.lock_as_owner_and(append, self, target, record);
}

enum class queue_end : bool { front, back };

/// Queues a shared subtask on the scope's own lane, from any thread that holds the scope.
void post(scope_node& scope, subtask_record& record, queue_end end) noexcept;

/// Tells of what is in the scope's own queue, from any thread that holds the scope.
void advertise(scope_node& scope) noexcept;

/// Queues a subtask that had been parked. It is older than any that are queued, so it goes first.
void requeue(lane& here, subtask_record& record) noexcept;

/// Offers a lane of this thread again, if it has work that somebody has asked to hear of.
void offer_if_wanted(lane& here) noexcept;

}  // namespace taskscope::detail
