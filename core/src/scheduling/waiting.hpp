#pragma once

// What an owner does until its scope has finished, or has room for another fork.
//
// It runs its own queue; then subtasks of the scope's descendants; then TBB tasks that those have
// spawned; and then it sleeps. It never enters a TBB wait that could hand it anything else.
//
// It need not look for work unless its signal is raised. Every guest's station starts out wanting
// attention, and a fruitless search leaves each one that way, so the first subtask queued anywhere
// below raises the signal. So does the last guest to leave.

#include "model/scope_node.hpp"

namespace taskscope::detail {

/// Returns when no subtask is queued or running. After that nobody may fork on the scope. With
/// options::arena it also takes the runner back, while it is in that arena.
void wait_for_subtasks(scope_node& scope) noexcept;

/// Returns when fewer than max_pending subtasks are unfinished.
void make_room(scope_node& scope) noexcept;

}  // namespace taskscope::detail
