// What a spare thread does: it starts subtasks of one tree, for as long as others are blocked.

#include <chrono>
#include <utility>

#include "os/alarm.hpp"
#include "os/stall_detector.hpp"
#include "sched/recursion.hpp"
#include "sched/spare_demand.hpp"
#include "sched/stealing.hpp"
#include "sched/turn_holder.hpp"
#include "tbb/arenas.hpp"

namespace taskscope::detail {
namespace {

// A spare thread's hold on the root. It should last until the thread has left TBB, as the program
// may finalize once the root has closed. But the TBB tasks that subtasks have left behind are not
// the scope's, and may be long. So if those keep the thread, the timer gives up the hold.
class parting_hold {
 public:
  explicit parting_hold(scope_node& root) noexcept : root_(&root) { check_later(); }
  parting_hold(const parting_hold&) = delete;

  ~parting_hold() {
    alarm_.cancel();
    if (root_ != nullptr) root_->release();
  }

 private:
  void check_later() noexcept {
    const auto check = [](void* argument) noexcept {
      auto& self = *static_cast<parting_hold*>(argument);
      if (!self.leaving_.has_stalled()) return self.check_later();
      std::exchange(self.root_, nullptr)->release();
    };
    alarm_.try_set(now() + std::chrono::milliseconds(2), check, this);
  }

  scope_node* root_;
  const stall_detector leaving_;
  alarm alarm_;
};

}  // namespace

void work_as_spare(void* demand) noexcept {
  auto& tree = *static_cast<spare_demand*>(demand);
  thread_state* const self = try_this_thread();
  if (self == nullptr) {
    tree.replace_spare();
    return tree.root().release();
  }
  self->has_private_arena = true;
  private_arenas arenas;
  for (stolen_batch work = tree.take_for_spare(true); work; work = tree.take_for_spare(false)) {
    const int width = work.scope->line().width;
    const turn_holder holder(*self, tree.turns());
    arenas.execute(width, [&] { help_with(*self, work, stay::not_at_all); });
  }
  const parting_hold hold(tree.root());
  arenas.close();
  self->has_private_arena = false;
  leave_tbb();
}

}  // namespace taskscope::detail
