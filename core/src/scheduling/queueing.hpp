#pragma once

// Putting a subtask where it will be found.

#include "model/scope_node.hpp"
#include "model/thread_state.hpp"

namespace taskscope::detail {

/// Queues a new subtask on one of this thread's lanes.
[[gnu::always_inline]] inline void push(thread_state& self, lane& target,
                                        subtask_record& record) noexcept {
  station& outlet = target.outlet();
  bool wanted = false;
  {
    const owner_guard guard(self);
    target.queue.push_back(record);
    count_up(self.steps);
    wanted = outlet.attention;
  }
  if (wanted) [[unlikely]] {
    outlet.offer();
  }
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
