#pragma once

// A thread that may not run some work can still be handed its request, by a TBB wait that has no
// isolation. It leaves the request in the arena's shared queue, for another thread.

#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// Whether the code beneath this thread's wait may hold a lock that the work needs. That goes for a
/// scope's work on top of its owner, and for all work on top of a subtask, a hook or a request,
/// which gets there through task_arena::execute() or a flow graph.
[[nodiscard]] bool must_decline(const thread_state& self, const steal_point& point) noexcept;

/// For a thread that has declined a request from the shared queue, and put it back. oneTBB looks
/// there before it steals, so the thread would get nothing else. This leaves the request to others
/// for a moment, and then steals in its wait's place.
void stand_back() noexcept;

}  // namespace taskscope::detail
