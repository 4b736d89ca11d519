#include "model/scope_node.hpp"

#include "model/thread_state.hpp"
#include "threads/own_threads.hpp"

namespace taskscope::detail {

[[gnu::noinline]] scope_node::scope_node() {
  scope = this;
  task = {.group = &context, .canceller = this, .enclosing = this, .local = true};
}

[[gnu::noinline]] scope_node::~scope_node() = default;

[[gnu::noinline, gnu::flatten]] bool scope_node::is_due() const noexcept {
  if (why.load(std::memory_order_acquire) != cause::none) return true;
  if (bridge::is_cancelled(*watched_group)) return true;
  if (task.host != nullptr && bridge::is_cancelled(*task.host)) return true;
  const instant due = deadline.load(std::memory_order_acquire);
  return due != never && has_passed(due);
}

void scope_node::prefetch_locked() const noexcept {
  prefetch_for_writing(&thread->lock);
  prefetch_for_writing(&queue);
  prefetch_for_writing(&holds);
  prefetch_for_writing(&own_station);
}

void scope_node::reclaim_lines() const noexcept {
  prefetch_for_writing(&thread);
  prefetch_for_writing(&joiner);
  prefetch_for_writing(&own_lineage);
  prefetch_for_writing(&signal);
}

void scope_node::release() noexcept {
  wake_signal::delivery wake;
  {
    const thread_guard guard(*thread);
    wake = release_locked();
  }
  wake.deliver();
}

void scope_node::clean() noexcept {
  constexpr auto relaxed = std::memory_order_relaxed;
  kind = lane_kind::scope;
  floor = nullptr;
  why.store(cause::none, relaxed);
  any_task_may_fork = sealed = false;
  watched_group = &context;
  room_until = unlimited;
  max_pending = max_concurrency = 0;
  arena = nullptr;
  threads.reset();
  observers = nullptr;
  signal.take();
  finished_elsewhere.store(0, relaxed);
  cancel_reported.store(false, relaxed);
  own_deadline.store(never, relaxed);
  home_arena.reset();
  reserve = {};
  name.clear();
  kept_observers.reset();
  if (stop.is_used()) stop.clear();
  if (scope_stop.is_used()) scope_stop.clear();
  failures.clear();
  bridge::renew(context);
  needs_cleaning.store(false, relaxed);
}

}  // namespace taskscope::detail
