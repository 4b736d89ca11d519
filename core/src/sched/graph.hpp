#pragma once

// Subtasks that come after others.
//
// Such a subtask is queued in fork order like any other. Its edges point to earlier forks, so when
// its turn comes they have usually finished, and it just runs. If not, it is parked: each edge goes
// on its source's list, and whoever finishes the last source queues it again. A subtask whose
// source did not succeed passes through the queue too, so no chain of them needs a deep stack.

#include <cstdint>
#include <span>
#include <taskscope/detail/subtask_record.hpp>

#include "tree/record_life.hpp"
#include "tree/scope_node.hpp"

namespace taskscope::detail {

[[noreturn]] void reject_source(const scope_node& scope, const subtask_record* source);

/// Checks a new subtask's edges, and takes a reference to each source.
/// @throws structure_error, state_error for a handle that is from another scope, or empty.
[[gnu::always_inline]] inline void adopt_sources(scope_node& scope, dependencies& inputs,
                                                 const thread_state& self) {
  const std::span<edge> edges = inputs.edges;
  for (const edge& arrow : edges) {
    if (rarely(arrow.source == nullptr) || rarely(arrow.source->scope_id != scope.id)) {
      reject_source(scope, arrow.source);
    }
  }
  thread_state& home = *scope.thread;
  inputs.home = &home;
  for (const edge& arrow : edges) retain(*arrow.source, home, &self);
}

enum class readiness : std::uint8_t { ready, waiting, starved };

[[gnu::always_inline]] inline readiness readiness_of(const dependencies& inputs) noexcept {
  readiness found = readiness::ready;
  for (const edge& arrow : inputs.edges) {
    if (rarely(!is_finished(*arrow.source))) {
      found = readiness::waiting;
    } else if (rarely(arrow.source->state.load(std::memory_order_relaxed) != verdict::succeeded)) {
      return readiness::starved;
    }
  }
  return found;
}

/// Waits a moment for sources that a thief has, for a time that grows with the subtasks that this
/// thread has run. Parking one makes all that come after it park too, which trebles the cost of
/// short ones.
readiness wait_briefly(thread_state& self, const dependencies& inputs) noexcept;

/// Parks the subtask, and returns true, unless all its sources have finished meanwhile.
bool park(subtask_record& record, dependencies& inputs) noexcept;

/// Queues those of a finished subtask's dependents that were waiting for nothing else.
void release_dependents(lane& here, edge* dependents) noexcept;

}  // namespace taskscope::detail
