#pragma once

// Who may fork, join and close.

#include "os/hints.hpp"
#include "tree/scope_node.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// The common case: the scope is open, and `where` is exactly the place that it was opened at.
[[gnu::always_inline]] inline bool is_plainly_owned_at(const scope_node& scope,
                                                       place where) noexcept {
  // An open scope's frame is alive, and so belongs to one thread only.
  return usually(scope.phase() == scope_phase::open) && usually(where.top == scope.opened_at.top) &&
         usually(where.group == scope.opened_at.group);
}

/// The same for a call at `stack`, if that shows without asking TBB for its context. A TBB task
/// on top of the owner would have to call from the very depth of the owner's last call to pass for
/// it, and then only a wrong_owner_error is lost.
[[gnu::always_inline]] inline bool is_owners_next_call(const scope_node& scope,
                                                       const thread_state& self,
                                                       std::uintptr_t stack) noexcept {
  return usually(scope.phase() == scope_phase::open) &&
         usually(self.running == scope.opened_at.top) && usually(stack == scope.owner_stack);
}

/// Whether the caller owns the scope, which has not been closed.
bool is_owner(const scope_node& scope) noexcept;

/// Throws wrong_owner_error unless the caller owns the scope, and is not in one of its callbacks.
void require_owner(const scope_node& scope, const char* call);

/// Also throws state_error if the scope has been joined or closed.
void require_open_owner(const scope_node& scope, const char* call);

[[noreturn]] void throw_too_late(const scope_node& scope, const char* call);

/// The innermost frame above `start` that runs a subtask or a hook of the scope, or null.
const frame* frame_within(const scope_node& scope, const frame* start) noexcept;

}  // namespace taskscope::detail
