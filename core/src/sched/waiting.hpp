#pragma once

// What an owner does until its scope has finished, or has room for another fork.
//
// It runs its own queue; then subtasks of the scope's descendants; then TBB tasks that those have
// spawned; and then it sleeps. It never enters a TBB wait that could hand it anything else.
//
// It sleeps only after a search that found nothing, which leaves every steal point below asking for
// notice. So the next subtask that is queued there raises its signal, or that of a joiner in
// between. So does the last helper to leave.

#include "tree/scope_node.hpp"

namespace taskscope::detail {

/// Returns when no subtask is queued or running. After that nobody may fork on the scope.
void wait_for_subtasks(scope_node& scope) noexcept;

/// Returns when fewer than max_pending subtasks are unfinished.
void make_room(scope_node& scope) noexcept;

}  // namespace taskscope::detail
