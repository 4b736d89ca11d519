#include "sched/core_turns.hpp"

#include <chrono>

#include "os/system.hpp"

namespace taskscope::detail {
namespace {

constexpr std::chrono::milliseconds longest_turn{25};
constexpr std::chrono::milliseconds check_interval{2};

}  // namespace

void core_turns::request(turn& wanted, int cores) noexcept {
  const std::lock_guard lock(mutex_);
  cores_ = cores;
  wanted.stage_.store(turn::stage::waiting);
  waiting_.push_back(wanted);
  if (now() - last_grant_ > longest_turn) begin_round();
  grant_free_turns();
  if (!waiting_.empty() && !is_alarm_set_ && !set_alarm()) {
    begin_round();  // nobody would end a wait that went on too long
    grant_free_turns();
  }
}

void core_turns::give_up(turn& held) noexcept {
  if (held.stage_.load() == turn::stage::none) return;
  const std::lock_guard lock(mutex_);
  if (held.stage_.exchange(turn::stage::none) == turn::stage::waiting) {
    waiting_.erase(held);
  } else if (held.round_ == round_) {
    --taken_;
    grant_free_turns();
  }
}

void core_turns::reset() noexcept {
  if (cores_ == 0) return;
  alarm_.cancel();
  is_alarm_set_ = false;
  round_ = 0;
  cores_ = taken_ = 0;
}

void core_turns::grant_free_turns() noexcept {
  for (; taken_ < cores_ && !waiting_.empty(); ++taken_) {
    turn& next = *waiting_.pop_front();
    next.round_ = round_;
    next.stage_.store(turn::stage::granted);
    next.signal.raise();  // it is still there: give_up() takes the lock
    last_grant_ = now();
  }
}

void core_turns::begin_round() noexcept {
  ++round_;
  taken_ = 0;
}

bool core_turns::set_alarm() noexcept {
  checked_at_ = now();
  cpu_at_check_ = os::process_cpu_time();
  const auto ring = [](void* self) noexcept { static_cast<core_turns*>(self)->check_progress(); };
  return is_alarm_set_ = alarm_.try_set(checked_at_ + check_interval, ring, this);
}

void core_turns::check_progress() noexcept {
  const std::lock_guard lock(mutex_);
  is_alarm_set_ = false;
  if (waiting_.empty()) return;
  const bool is_idle = 4 * (os::process_cpu_time() - cpu_at_check_) < now() - checked_at_;
  if (is_idle || now() - last_grant_ > longest_turn) begin_round();
  grant_free_turns();
  if (!waiting_.empty()) set_alarm();
}

}  // namespace taskscope::detail
