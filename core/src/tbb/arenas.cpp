#include "tbb/arenas.hpp"

#include <oneapi/tbb/global_control.h>

#include <atomic>
#include <new>

#include "tbb/bridge.hpp"

namespace taskscope::detail {

bool is_member_of_tbb() noexcept {
  return tbb::this_task_arena::current_thread_index() != tbb::task_arena::not_initialized;
}

void leave_tbb() noexcept {
  // finalize() first frees the calling thread's state. It goes on to stop the workers only if its
  // handle is the last one, which `kept` prevents.
  if (!is_member_of_tbb()) return;
  const tbb::task_scheduler_handle kept{tbb::attach{}};
  tbb::task_scheduler_handle used{tbb::attach{}};
  tbb::finalize(used, std::nothrow);
}

bool admits_workers(const tbb::task_arena* arena) noexcept {
  using tbb::global_control;
  const bool has_room = arena != nullptr
                            ? arena->max_concurrency() > 1 && !bridge::excludes_workers(*arena)
                            : tbb::this_task_arena::max_concurrency() > 1;
  return has_room && global_control::active_value(global_control::max_allowed_parallelism) > 1;
}

steal_detector::steal_detector() {
  tbb::task_arena(1).execute([this] { detector_.observe(true); });  // from outside the arena
}

bool is_inside(tbb::task_arena& arena) {
  entry_detector detector(arena);
  detector.observe(true);
  return detector.has_seen_this_thread();
}

void execute_in(tbb::task_arena& arena, function_ref body) noexcept {
  // oneTBB orders the hand-over both ways, but ThreadSanitizer cannot see into it.
  std::atomic<const function_ref*> handed;
  handed.store(&body, std::memory_order_release);
  arena.execute([&handed] {
    (*handed.load(std::memory_order_acquire))();
    handed.store(nullptr, std::memory_order_release);
  });
  handed.load(std::memory_order_acquire);
}

void private_arena::execute(int width, function_ref body) noexcept {
  if (width != width_) {
    close();
    arena_.emplace(width_ = width);
  }
  arena_->execute(body);  // on this thread, for which the arena reserves a slot
}

void private_arena::close() noexcept {
  if (arena_) bridge::run_leftover_tasks(*arena_);
  arena_.reset();
}

}  // namespace taskscope::detail
