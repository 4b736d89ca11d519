#include "tbb/outermost_loop.hpp"

#include "os/hints.hpp"
#include "tbb/arenas.hpp"
#include "tbb/bridge.hpp"

namespace taskscope::detail {
namespace {

// Where on its stack this thread began its outermost loop; 0 if that is in no such arena.
[[gnu::tls_model("initial-exec")]] thread_local constinit std::uintptr_t loop_base = 0;

[[gnu::noinline]] std::uintptr_t position_of_callee() noexcept {
  const volatile std::uintptr_t here = stack_position();  // so that calls are not merged
  return here;
}

std::uintptr_t depth_of_a_loop() noexcept {
  bridge::context group(bridge::context::isolated);
  std::uintptr_t inside = 0;
  auto measure = [&] { inside = position_of_callee(); };
  bridge::run_as_task(group, measure);
  return position_of_callee() - inside;
}

}  // namespace

outermost_loop::outermost_loop(tbb::task_arena& arena)
    : task_scheduler_observer(arena), most_depth_(2 * depth_of_a_loop()) {
  start_observing(*this);
}

void outermost_loop::begin() noexcept { loop_base = position_of_callee(); }
void outermost_loop::end() noexcept { loop_base = 0; }

bool outermost_loop::is_here() const noexcept {
  return loop_base != 0 && position_of_callee() + most_depth_ >= loop_base;
}

// A worker that comes through task_arena::execute() does not count as one here.
void outermost_loop::on_scheduler_entry(bool is_worker) {
  if (is_worker) begin();
}

void outermost_loop::on_scheduler_exit(bool is_worker) {
  if (is_worker) end();
}

}  // namespace taskscope::detail
