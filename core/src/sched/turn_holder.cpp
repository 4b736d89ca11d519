#include "sched/turn_holder.hpp"

#include <algorithm>
#include <chrono>
#include <exception>

#include "cancel/listener.hpp"
#include "tree/current_place.hpp"
#include "tree/lane.hpp"

namespace taskscope::detail {
namespace {

using stage = core_turns::turn::stage;

}  // namespace

turn_holder::turn_holder(thread_state& self, core_turns& turns) noexcept
    : self_(self), turns_(turns), turn_(os::mark_this_thread()) {
  self.holder = this;
}

turn_holder::~turn_holder() {
  self_.holder = nullptr;
  if (turn_.current() == stage::none) return;
  const core_turns::guard lock(turns_);
  give_up_core();
}

void turn_holder::take_core(request_share& request, bool is_helper) noexcept {
  turn_.request = &request;
  turn_.is_helper = is_helper;
  if (is_helper) turns_.count_helper(1);
  turns_.seize(turn_);
}

void turn_holder::give_up_core() noexcept {
  turns_.give_up(turn_);
  if (std::exchange(turn_.is_helper, false)) turns_.count_helper(-1);
}

void turn_holder::start_charging() noexcept {
  turn_.core.store(os::current_core(), std::memory_order_relaxed);
  meter_.start(looked_at_ = now());
  stride_ = countdown_ = 1;
  defers_until_ = never;
}

void turn_holder::charge(instant time) noexcept {
  if (is_spare()) return;
  turn_.request->used.fetch_add(meter_.take(time).count(), std::memory_order_relaxed);
}

void turn_holder::begin_wait(wait_kind kind) noexcept {
  charge();
  const core_turns::guard lock(turns_);
  turns_.give_up(turn_);
  if (kind == wait_kind::declared) turns_.count_declared_wait(turn_, 1);
}

void turn_holder::end_wait(wait_kind kind) noexcept {
  // An internal wait mostly ends because another thread has finished, whose core this one takes
  // over. If no core comes free after all, it queues at its next checkpoint.
  if (kind == wait_kind::internal && is_spare()) return;
  const frame task = surroundings(current_place());
  {
    const core_turns::guard lock(turns_);
    if (kind == wait_kind::declared) turns_.count_declared_wait(turn_, -1);
    kind == wait_kind::declared ? turns_.request(turn_) : turns_.seize(turn_);
  }
  wait_for_turn(task);
}

void turn_holder::look(const lane* just_run) noexcept {
  constexpr std::chrono::microseconds short_gap{2};
  constexpr unsigned longest_stride = 32;
  const instant time = now();
  const bool is_frequent = time - std::exchange(looked_at_, time) < short_gap;
  countdown_ = stride_ = is_frequent ? std::min(2 * stride_, longest_stride) : 1;
  if (self_.blocked != 0) return;  // inside blocking() it has no core to give
  count_up(turn_.checkpoints);
  turn_.core.store(os::current_core(), std::memory_order_relaxed);

  request_share& request = *turn_.request;
  if (!is_large(request.standing.load(std::memory_order_relaxed))) {
    const auto used = [&] { return nanoseconds(request.used.load(std::memory_order_relaxed)); };
    const nanoseconds bound = turns_.size_bound.load(std::memory_order_relaxed);
    // Helpers add their time as they leave. This thread's counts only once the kernel confirms it.
    if (used() + meter_.elapsed(time) > bound) {
      charge(time);
      if (used() > bound) {
        const core_turns::guard lock(turns_);
        turns_.mark_large(request);
      }
    }
  }

  const bool is_outranked = turn_.current() == stage::held && is_in(turns_.pressure().owners);
  if (!is_outranked) defers_until_ = never;
  if (defers_until_ != never && time < defers_until_) return;
  if ((is_outranked || lacks_a_core(time)) && !is_about_to_leave(just_run)) give_way(time);
}

bool turn_holder::is_about_to_leave(const lane* just_run) noexcept {
  if (!turn_.is_helper || just_run == nullptr || &just_run->link != self_.bottom.above)
    return false;
  const owner_guard guard(self_);
  return just_run->queue.empty();
}

void turn_holder::give_way(instant time) noexcept {
  constexpr std::chrono::microseconds longest_deferral{100};
  const frame task = surroundings(current_place());
  if (looks_cancelled(task)) return;  // it is about to free the core for good
  {
    const core_turns::guard lock(turns_);
    const bool is_surplus = turn_.is_surplus.exchange(false) && turns_.is_overfull();
    if (turn_.current() == stage::held && !is_surplus) {
      if (!is_in(turns_.pressure().owners)) return;  // another has been quicker
      if (defers_until_ == never && turns_.can_a_helper_give_way(turn_)) {
        defers_until_ = time + longest_deferral;
        return;
      }
    }
    turns_.give_up(turn_);
    turns_.request(turn_);
  }
  charge(time);
  self_.lock.unbias();  // helpers will be taking its subtasks
  wait_for_turn(task);
}

// A task that is cancelled goes on at once, so that it ends on time.
void turn_holder::wait_for_turn(const frame& task) noexcept {
  const auto is_waiting = [this] { return turn_.current() == stage::waiting; };
  if (is_waiting()) {
    try {
      const cancel_listener listener(self_, task, turn_.signal);
      while (is_waiting() && !looks_cancelled(task)) turn_.signal.await();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it goes on without waiting
    }
  }
  if (is_waiting()) {
    const core_turns::guard lock(turns_);
    turns_.seize(turn_);
  }
  turn_.place.restore();
  if (!is_spare()) start_charging();
}

}  // namespace taskscope::detail
