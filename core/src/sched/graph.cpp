#include "sched/graph.hpp"

#include <algorithm>

#include "report/messages.hpp"
#include "sched/offering.hpp"
#include "tree/record_life.hpp"

namespace taskscope::detail {

void reject_source(const scope_node& scope, const subtask_record* source) {
  if (source == nullptr) {
    throw state_error(describe(scope) +
                      ": after() was given an empty or moved-from handle. Pass the handle that "
                      "fork() returned, or the one it was moved to.");
  }
  throw structure_error(describe(scope) +
                        ": after() was given a handle from another scope. Fork both in one "
                        "scope, or join the other one first and pass the value.");
}

void dependencies::release() noexcept {
  thread_state* const self = current_thread;
  if (rarely(home == nullptr)) return;
  for (const edge& arrow : edges) {
    usually(self == home) ? release_at_home(*arrow.source, *self)
                          : detail::release(*arrow.source, *home, self);
  }
}

readiness wait_briefly(thread_state& self, const dependencies& inputs) noexcept {
  constexpr nanoseconds each_step{4};
  constexpr nanoseconds least{1000};
  constexpr std::uint32_t most_steps = 8000;
  const std::uint32_t steps = self.steps.load(std::memory_order_relaxed);
  const nanoseconds allowance = each_step * std::min(steps - self.steps_spent, most_steps);
  readiness found = readiness::waiting;
  if (allowance < least) return found;
  // A step, so that the thief does not take this thread for stuck, and come back for more.
  count_up(self.steps);
  const instant end = now() + allowance;
  nanoseconds left = allowance;
  for (; found == readiness::waiting && left.count() > 0; left = end - now()) {
    cpu_relax();
    found = readiness_of(inputs);
  }
  self.steps_spent = steps - static_cast<std::uint32_t>(std::max(left, nanoseconds{}) / each_step);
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
