#include "station.hpp"

#include "runner.hpp"
#include "scope_node.hpp"
#include "thread_state.hpp"
#include "vacancy.hpp"

namespace taskscope::detail {

station::station(lane& lowest, bridge::context& group) noexcept
    : base(lowest), runner(group, run_errand) {}

void station::offer() noexcept {
  // Nobody else can enter an arena with one slot.
  const bool spawns = arena != nullptr || tbb::this_task_arena::max_concurrency() > 1;
  if (announce(spawns) && spawns) runner.spawn(arena);
}

void station::offer_from_afar() noexcept {
  // A runner in this thread's deque could be in another arena, where it cannot be taken back.
  if (!announce(arena != nullptr)) return;
  if (arena != nullptr) {
    runner.spawn(arena);
  } else {
    bridge::enqueue(run_errand, base.thread, base.id);
  }
}

// Returns whether the caller must send a runner.
bool station::announce(bool spawns) noexcept {
  bool sends = false;
  {
    const thread_guard guard(*base.thread);
    attention = false;
    sends = !std::exchange(runner_out, true);
    if (sends && spawns) runner.prepare(base.thread, base.id);
  }
  wake_joiners();
  if (scope_node& root = *base.task.inherited->root; root.vacancies.any()) fill_vacancies(root);
  return sends;
}

// Only a scope with a guest on the way here can be waiting: the owners of the others are beneath.
void station::wake_joiners() const noexcept {
  for (const station* next = this; next != nullptr; next = next->upstream) {
    if (next->base.is_guest()) next->base.scope->signal.raise();
  }
}

}  // namespace taskscope::detail
