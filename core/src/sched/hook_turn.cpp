#include "sched/hook_turn.hpp"

#include <chrono>
#include <utility>

#include "sched/blocking_guard.hpp"
#include "sched/offering.hpp"

namespace taskscope::detail {

[[gnu::noinline]] void hook_turn::queue_up(scope_node& scope, thread_state& self) noexcept {
  waiter me;
  {
    const biased_guard guard(lock_, &self == scope.thread);
    if (!std::exchange(is_taken_, true)) return;
    waiters_.push_back(me);
  }
  wait_for_lock([&] {
    constexpr std::chrono::microseconds spin_time{20};
    if (spin_for(spin_time, [&] { return me.signal.take(); })) return;
    scope.waiting_for_hooks.fetch_add(1);
    {
      const blocking_guard blocked(self, wait_kind::internal);
      me.signal.await();
    }
    // Those who found the scope paused have stopped looking, and asked for notice.
    if (scope.waiting_for_hooks.fetch_sub(1) == 1) advertise_all_lanes(scope);
  });
}

}  // namespace taskscope::detail
