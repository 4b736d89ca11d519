#pragma once

// Who may fork, join and close.

#include "model/scope_node.hpp"
#include "model/thread_state.hpp"
#include "platform/hints.hpp"

namespace taskscope::detail {

/// The common case: the scope is open, and `where` is exactly the place that it was opened at.
[[gnu::always_inline]] inline bool is_plainly_owned_at(const scope_node& scope,
                                                       place where) noexcept {
  // An open scope's frame is alive, and so belongs to one thread only.
  return usually(scope.phase.load(std::memory_order_relaxed) == scope_phase::open) &&
         usually(where.top == scope.opened_at.top) &&
         usually(where.group == scope.opened_at.group) &&
         usually(where.loop == scope.opened_at.loop);
}

[[gnu::always_inline]] inline bool is_plainly_owned(const scope_node& scope) noexcept {
  const thread_state* const self = current_thread;
  return usually(self == scope.thread) && is_plainly_owned_at(scope, self->here());
}

/// Whether the caller owns the scope, which has not been closed.
bool is_owner(const scope_node& scope) noexcept;

/// Throws wrong_owner_error unless the caller owns the scope, and is not in one of its hooks.
void require_owner(const scope_node& scope, const char* call);

/// Also throws state_error if the scope has been joined or closed.
void require_open_owner(const scope_node& scope, const char* call);

[[noreturn]] void throw_too_late(const scope_node& scope, const char* call);

/// The innermost frame above `start` that runs a subtask or a hook of the scope, or null.
const frame* frame_within(const scope_node& scope, const frame* start) noexcept;

}  // namespace taskscope::detail
