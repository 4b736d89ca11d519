#include "station.hpp"

#include "runner.hpp"
#include "scope_node.hpp"
#include "thread_state.hpp"
#include "vacancy.hpp"

namespace taskscope::detail {

station::station(lane& lowest, bridge::context& group) noexcept : base(lowest), runner(group) {}

bridge::errand station::errand() const noexcept {
  return {run_errand, base.thread, base.id, sender_};
}

[[gnu::noinline]] void station::offer() noexcept {
  thread_state& self = *base.thread;
  const bridge::dispatcher* const sender = arena == nullptr ? self.current_dispatcher() : nullptr;
  bool spawns = false;
  {
    const owner_guard guard(self);
    attention = false;
    sender_ = sender;
    if (!std::exchange(runner_out, true)) {
      if (sender != nullptr && self.watcher.load(std::memory_order_relaxed) == sender &&
          self.watched_station == nullptr) {
        self.watched_station = this;
        shares_watcher_ = true;
      } else {
        // Nobody else can enter an arena with one slot.
        spawns = arena != nullptr || tbb::this_task_arena::max_concurrency() > 1;
        if (spawns) runner.prepare(errand());
      }
    }
  }
  if (spawns) runner.spawn(arena);
  tell_waiters();
}

void station::offer_from_afar() noexcept {
  bool sends = false;
  {
    const thread_guard guard(*base.thread);
    attention = false;
    sends = !std::exchange(runner_out, true);
    if (sends && arena != nullptr) runner.prepare(errand());
  }
  // A runner in this thread's deque could be in another arena, where it cannot be taken back.
  if (sends && arena != nullptr) {
    runner.spawn(arena);
  } else if (sends) {
    bridge::enqueue({run_errand, base.thread, base.id, nullptr});
  }
  tell_waiters();
}

[[gnu::noinline]] void station::recall() noexcept {
  if (std::exchange(shares_watcher_, false)) {
    thread_state& self = *base.thread;
    const owner_guard guard(self);
    if (self.watched_station == this) self.watched_station = nullptr;
  }
  runner.take_back();
}

void station::tell_waiters() const noexcept {
  wake_joiners();
  if (scope_node& root = *base.task.inherited->root; root.vacancies.any()) fill_vacancies(root);
}

// Only a scope with a guest on the way here can be waiting: the owners of the others are beneath.
[[gnu::noinline]] void station::wake_joiners() const noexcept {
  for (const station* next = this; next != nullptr; next = next->upstream) {
    if (next->base.is_guest()) next->base.scope->signal.raise();
  }
}

}  // namespace taskscope::detail
