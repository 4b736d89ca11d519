#pragma once

// Subtasks that come after others.
//
// Such a subtask is queued in fork order like any other. Its edges point to earlier forks, so when
// its turn comes they have usually finished, and it just runs. If not, it is parked: each edge goes
// on its source's list, and whoever finishes the last source queues it again. A subtask whose
// source did not succeed passes through the queue too, so no chain of them needs a deep stack.

#include <cstdint>
#include <taskscope/detail/subtask_record.hpp>

#include "model/scope_node.hpp"

namespace taskscope::detail {

/// Checks a new subtask's edges, and takes a reference to each source.
/// @throws structure_error, state_error for a handle that is from another scope, or empty.
void adopt_sources(scope_node& scope, dependencies& inputs);

enum class readiness : std::uint8_t { ready, waiting, starved };

readiness readiness_of(const dependencies& inputs) noexcept;

/// Parks the subtask, and returns true, unless all its sources have finished meanwhile.
bool park(subtask_record& record, dependencies& inputs) noexcept;

/// Queues those of a finished subtask's dependents that were waiting for nothing else.
void release_dependents(lane& here, edge* dependents) noexcept;

}  // namespace taskscope::detail
