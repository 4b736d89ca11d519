#include "scheduling/graph.hpp"

#include "model/record_life.hpp"
#include "reporting/messages.hpp"
#include "scheduling/queueing.hpp"

namespace taskscope::detail {

void adopt_sources(scope_node& scope, dependencies& inputs) {
  for (const edge& arrow : inputs.edges) {
    if (arrow.source == nullptr) [[unlikely]] {
      throw state_error(describe(scope) +
                        ": after() was given an empty or moved-from handle. Pass the handle that "
                        "fork() returned, or the one it was moved to.");
    }
    if (arrow.source->scope_id != scope.id) [[unlikely]] {
      throw structure_error(describe(scope) +
                            ": after() was given a handle from another scope. Fork both in one "
                            "scope, or join the other one first and pass the value.");
    }
  }
  inputs.home = scope.thread;
  for (const edge& arrow : inputs.edges) retain(*arrow.source, *inputs.home, current_thread);
}

void dependencies::release() noexcept {
  if (home == nullptr) return;
  for (const edge& arrow : edges) detail::release(*arrow.source, *home, current_thread);
}

readiness readiness_of(const dependencies& inputs) noexcept {
  readiness found = readiness::ready;
  for (const edge& arrow : inputs.edges) {
    if (!is_finished(*arrow.source)) {
      found = readiness::waiting;
    } else if (arrow.source->state.load(std::memory_order_relaxed) != verdict::succeeded) {
      return readiness::starved;
    }
  }
  return found;
}

bool park(subtask_record& record, dependencies& inputs) noexcept {
  // Any thread may come to run it.
  guarded(record, *inputs.home, current_thread,
          [](std::uint32_t life) { return life | subtask_record::shared; });
  inputs.subtask = &record;
  // One more than there are edges, so that nobody queues it while they are being linked.
  inputs.awaited.store(inputs.edges.size() + 1, std::memory_order_relaxed);
  std::size_t unneeded = 1;
  for (edge& arrow : inputs.edges) {
    bool linked = false;
    if (!is_finished(*arrow.source)) {
      guarded(*arrow.source, *inputs.home, current_thread, [&](std::uint32_t life) {
        if ((life & subtask_record::finished) != 0) return life;
        arrow.target = &inputs;
        arrow.next = std::exchange(arrow.source->dependents, &arrow);
        linked = true;
        return life;
      });
    }
    if (!linked) ++unneeded;
  }
  // Acquire and release: whoever brings the count to 0 sees that every source has finished.
  return inputs.awaited.fetch_sub(unneeded, std::memory_order_acq_rel) != unneeded;
}

[[gnu::noinline]] void release_dependents(lane& here, edge* dependents) noexcept {
  while (dependents != nullptr) {
    dependencies& target = *dependents->target;
    dependents = dependents->next;  // now, as the edge may be gone once the count has dropped
    if (target.awaited.fetch_sub(1, std::memory_order_acq_rel) == 1) requeue(here, *target.subtask);
  }
}

}  // namespace taskscope::detail
