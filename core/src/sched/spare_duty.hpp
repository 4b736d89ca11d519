#pragma once

// What a spare thread does around its own waits. Only spare threads take turns on the cores: TBB's
// threads and the owner are no more than the arena is wide.

#include <exception>

#include "cancel/listener.hpp"
#include "sched/core_turns.hpp"
#include "sched/spare_demand.hpp"

namespace taskscope::detail {

class spare_duty {
 public:
  spare_duty(thread_state& self, core_turns& turns, int cores) noexcept
      : self_(self), turns_(turns), cores_(cores) {
    self.duty = this;
  }
  spare_duty(const spare_duty&) = delete;

  ~spare_duty() {
    turns_.give_up(turn_);
    self_.duty = nullptr;
  }

  void begin_wait(wait_kind kind) noexcept {
    turns_.give_up(turn_);
    spare_demand::begin_wait_on_spare(kind);
  }

  /// An internal wait ends because another thread has finished, whose core this one takes over.
  void end_wait(wait_kind kind) noexcept {
    spare_demand::end_wait_on_spare(kind);
    if (kind != wait_kind::declared) return;
    const frame task = surroundings(self_.here());
    if (looks_cancelled(task)) return;
    turns_.request(turn_, cores_);
    if (turn_.is_waiting()) wait_for_turn(task);
    if (turn_.is_waiting()) turns_.give_up(turn_);
  }

 private:
  void wait_for_turn(const frame& task) noexcept try {
    const cancel_listener listener(self_, task, turn_.signal);
    while (turn_.is_waiting() && !looks_cancelled(task)) turn_.signal.await();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it goes on without a turn
  }

  thread_state& self_;
  core_turns& turns_;
  int cores_;
  core_turns::turn turn_;
};

}  // namespace taskscope::detail
