#include "scheduling/station.hpp"

#include "model/scope_node.hpp"
#include "model/thread_state.hpp"
#include "scheduling/runner.hpp"
#include "threads/vacancy.hpp"

namespace taskscope::detail {

station::station(lane& lowest, bridge::context& group) noexcept : base(lowest), runner(group) {}

bridge::errand station::errand() const noexcept {
  return {run_errand, base.thread, base.id, base.scope, seat_};
}

[[gnu::always_inline]] inline bool station::is_away() const noexcept {
  return seat_ != nullptr && seat_ != base.thread->current_dispatcher();
}

[[gnu::noinline]] void station::offer() noexcept {
  thread_state& self = *base.thread;
  if (is_away()) {
    offer_from_afar(nullptr);
    return;
  }
  bool spawns = false;
  {
    const owner_guard guard(self);
    attention = false;

    if (!std::exchange(runner_out, true)) {
      if (seat_ != nullptr && self.watcher.load(std::memory_order_relaxed) == seat_ &&
          self.watched_station == nullptr) {
        self.watched_station = this;
        shares_watcher_ = true;
        self.rung_for.store(base.scope, std::memory_order_relaxed);
        count_up(self.bell);
      } else {
        // Nobody else can enter an arena with one slot. And if is_away() cannot tell, taking the
        // runner back may depend on a worker.
        spawns = arena != nullptr || (seat_ != nullptr ? tbb::this_task_arena::max_concurrency() > 1
                                                       : bridge::can_enqueue());
        if (spawns) runner.prepare(errand());
      }
    }
  }
  if (spawns) runner.spawn(arena);
  tell_waiters();
}

void station::offer_from_afar(tbb::task_arena* home) noexcept {
  const bool can_send = arena != nullptr || bridge::can_enqueue(home);
  bool sends = false;
  {
    const thread_guard guard(*base.thread);
    if (can_send) attention = false;
    sends = can_send && !std::exchange(runner_out, true);
    if (sends && arena != nullptr) runner.prepare(errand());
  }
  // A runner in this thread's deque could be in another arena, where it cannot be taken back.
  if (sends && arena != nullptr) {
    runner.spawn(arena);
  } else if (sends) {
    bridge::enqueue({run_errand, base.thread, base.id, base.scope, nullptr}, home);
  }
  tell_waiters();
}

[[gnu::noinline]] bool station::recall() noexcept {
  if (std::exchange(shares_watcher_, false)) {
    thread_state& self = *base.thread;
    const owner_guard guard(self);
    if (self.watched_station == this) self.watched_station = nullptr;
  }
  if (!runner.is_queued()) return true;
  if (is_away()) return false;
  runner.take_back();
  return true;
}

void station::tell_waiters() const noexcept {
  wake_joiners();
  scope_node& root = *base.task.inherited->root;
  // A search that set the flag came through this thread's lock afterwards, or will find the work.
  if (root.vacancies.barren.load(std::memory_order_relaxed)) root.vacancies.barren.store(false);
  if (root.vacancies.any()) fill_vacancies(root);
}

// Only a scope with a guest on the way here can be waiting: the owners of the others are beneath.
void station::wake_joiners() const noexcept {
  for (const station* next = this; next != nullptr; next = next->upstream) {
    if (next->base.is_guest()) next->base.scope->signal.raise();
  }
}

}  // namespace taskscope::detail
