#pragma once

// Putting a subtask where it will be found, and telling those who may be waiting for one.

#include "os/hints.hpp"
#include "tree/scope_node.hpp"
#include "tree/steal_point.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// What asks a thief to come to the steal point.
[[nodiscard]] steal_request request_for(const steal_point& point, bridge::seat seat,
                                        bool is_awaited = true) noexcept;

/// Tells thieves, joiners and spare threads of work. For the steal point's thread, without its
/// lock.
void offer(steal_point& point) noexcept;

/// Gives a service the request that a steal point counts on. The caller holds no lock.
void post_offer(request_share& request, const steal_request& work) noexcept;

/// Takes back the steal point's runner, if it has one: a task that is left in a deque would hold up
/// tbb::finalize. For its thread, once its work has ended.
void withdraw_runner(steal_point& point) noexcept;

enum class queue_end : bool { front, back };

/// Queues a new subtask on one of this thread's lanes. At the front it makes the lane depth first.
template <queue_end End = queue_end::back>
[[gnu::always_inline]] inline void push(thread_state& self, lane& target,
                                        subtask_record& record) noexcept {
  const auto add = [](biased_lock::ticket held, thread_state& owner, lane& to,
                      subtask_record& added) {
    if constexpr (End == queue_end::back) {
      to.queue.push_back(added);
    } else {
      to.queue.push_front(added);
      to.is_depth_first = true;
    }
    count_up(owner.steps);
    steal_point& point = *to.offers;
    const bool wanted = point.needs_notify();
    biased_lock::unlock(held);
    if (rarely(wanted)) offer(point);
  };
  self.lock.lock_as_owner_and(add, self, target, record);
}

/// Queues a shared subtask on the scope's own lane, from any thread that holds the scope.
void post(scope_node& scope, subtask_record& record, queue_end end) noexcept;

/// Tells of what is in the scope's own queue, from any thread that holds the scope.
void advertise(scope_node& scope) noexcept;

/// The same for its helpers' queues too.
void advertise_all_lanes(scope_node& scope) noexcept;

/// Queues a subtask that had been parked. It is older than any that are queued, so it goes first.
void requeue(lane& here, subtask_record& record) noexcept;

/// Offers a lane of this thread again, if it has work that somebody has asked to hear of.
void offer_if_wanted(lane& here) noexcept;

}  // namespace taskscope::detail
