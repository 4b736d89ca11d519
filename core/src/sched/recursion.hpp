#pragma once

// The engine is recursive in three places: running a subtask can queue another, which fetches a
// thread that runs subtasks; it can block, which does the same; and it can leave a scope open,
// which must be joined. These are the calls that go back up. Everything else calls only downward.

#include <cstdint>

#include "tbb/runner.hpp"

namespace taskscope::detail {

struct thread_state;

/// What a TBB thread does with a steal_request, from a runner and from an arena's shared queue.
void serve_spawned(const steal_request& request) noexcept;
void serve_enqueued(const steal_request& request) noexcept;

/// What a spare thread does for a tree, given its spare_demand.
void work_as_spare(void* demand) noexcept;

/// Closes this thread's scopes that are newer than the link with this id, newest first.
void close_since(thread_state& self, std::uint64_t id) noexcept;

}  // namespace taskscope::detail
