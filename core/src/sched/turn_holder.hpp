#pragma once

// One thread's side of core_turns: a service's thread, or a spare one. Other threads take no turns,
// since they are no more than their arena is wide.
//
// The thread gives up its core while it waits. In a service it also charges its processor time to
// its request, and looks at each checkpoint whether to give way.

#include <cstdint>

#include "os/cpu_meter.hpp"
#include "sched/core_turns.hpp"
#include "sched/wait_kind.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

struct lane;

class turn_holder {
 public:
  /// It has no turn yet. A spare thread takes its first only after a wait.
  turn_holder(thread_state& self, core_turns& turns) noexcept;
  turn_holder(const turn_holder&) = delete;
  ~turn_holder();

  [[nodiscard]] bool is_spare() const noexcept { return turn_.request == nullptr; }

  // For a service's thread, as it turns to a request and away from it. The first two need the
  // guard of core_turns.
  void take_core(request_share& request, bool is_helper) noexcept;
  void give_up_core() noexcept;
  void start_charging() noexcept;
  void charge() noexcept { charge(now()); }

  void begin_wait(wait_kind kind) noexcept;
  void end_wait(wait_kind kind) noexcept;

  /// A point in the user's code where the thread may sleep until its request's turn comes again.
  /// `just_run` is the lane whose subtask has just ended, or null.
  void checkpoint(const lane* just_run) noexcept {
    if (is_spare()) return;
    if (--countdown_ == 0 || is_in(turns_.pressure().owners)) look(just_run);
  }

  /// Whether a helper that has come from the service should go back to it.
  [[nodiscard]] bool must_leave() const noexcept {
    return turn_.is_helper && (is_in(turns_.pressure().helpers) || lacks_a_core(looked_at_));
  }

 private:
  [[nodiscard]] bool is_in(rank_set ranks) const noexcept {
    return (ranks & set_of(turn_.request->standing.load(std::memory_order_relaxed))) != 0;
  }

  [[nodiscard]] bool lacks_a_core(instant time) const noexcept {
    return turn_.has_lapsed(time) || turn_.is_surplus.load(std::memory_order_relaxed);
  }

  void look(const lane* just_run) noexcept;
  void charge(instant time) noexcept;
  bool is_about_to_leave(const lane* just_run) noexcept;
  void give_way(instant time) noexcept;
  void wait_for_turn(const frame& task) noexcept;

  thread_state& self_;
  core_turns& turns_;
  core_turns::turn turn_;
  cpu_meter meter_;
  // Of checkpoints that come faster than the clock is worth reading, only one in `stride_` does.
  unsigned stride_ = 1;
  unsigned countdown_ = 1;
  instant looked_at_{};
  instant defers_until_ = never;  // to a helper, which can give way at less cost
};

inline bool is_called_away(const thread_state& self) noexcept {
  return self.holder != nullptr && self.holder->must_leave();
}

}  // namespace taskscope::detail
