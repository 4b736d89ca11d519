#pragma once

// Telling joiners of work below them.
//
// Only a scope with a helper between it and the work can be waiting: the owners of the others are
// beneath the work, on its own thread. Those that are awake are all told. Of those that sleep only
// the nearest is, and it tells the next if it finds something to do. So a fork costs the same under
// a thousand sleeping joiners as under one.

#include "sched/arena_access.hpp"
#include "tree/scope_node.hpp"
#include "tree/steal_point.hpp"

namespace taskscope::detail {

/// Returns whether the joiner was asleep, and will look for work itself.
inline bool wake_joiner(scope_node& scope) noexcept {
  const wake_signal::delivery wake = scope.signal.begin_raise();
  wake.deliver();
  if (scope.rules->arena == nullptr) return wake.found_sleeper();
  scope.rules->arena->agent_signal().raise();
  return false;
}

/// Tells of work at the steal point, whose base the caller keeps from ending.
inline void announce_to_joiners(const steal_point& point, const void* domain) noexcept {
  for (const steal_point* next = &point; next != nullptr; next = next->upstream()) {
    scope_node& scope = next->base().scope;
    // The joiner of a scope with options::arena helps in the arena around it as well.
    const bool may_help = scope.line().domain == domain || scope.rules->arena != nullptr;
    if (next->base().is_helper() && may_help && wake_joiner(scope)) return;
  }
}

/// Wakes the joiners who may be waiting to help with a TBB algorithm at the steal point.
inline void wake_algorithm_helpers(const steal_point& point) noexcept {
  for (const steal_point* next = &point; next != nullptr; next = next->upstream()) {
    scope_node& scope = next->base().scope;
    if (next->base().is_helper() &&
        (!scope.thread->has_private_arena || scope.rules->arena != nullptr)) {
      wake_joiner(scope);
    }
  }
}

}  // namespace taskscope::detail
