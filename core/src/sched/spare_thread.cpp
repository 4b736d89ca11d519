// What a spare thread does: it starts subtasks of one tree, for as long as others are blocked.

#include "sched/recursion.hpp"
#include "sched/spare_demand.hpp"
#include "sched/spare_duty.hpp"
#include "sched/stealing.hpp"
#include "tbb/arenas.hpp"

namespace taskscope::detail {
namespace {

void run_subtasks(thread_state& self, spare_demand& tree) noexcept {
  private_arena arena;
  for (stolen_batch work = tree.take_for_spare(true); work; work = tree.take_for_spare(false)) {
    const int width = work.scope->line().width;
    const spare_duty duty(self, tree.turns, width);
    arena.execute(width, [&] { help_with(self, work, stay::not_at_all); });
  }
}

}  // namespace

void work_as_spare(void* demand) noexcept {
  auto& tree = *static_cast<spare_demand*>(demand);
  if (thread_state* const self = try_this_thread()) {
    self->has_private_arena = true;
    run_subtasks(*self, tree);
    self->has_private_arena = false;
    leave_tbb();  // first, as the program may finalize once the root has closed
  } else {
    tree.replace_spare();
  }
  tree.root().release();
}

}  // namespace taskscope::detail
