// The timer's part of core_turns, whose header has the rules.

#include <chrono>
#include <utility>

#include "os/system.hpp"
#include "sched/core_turns.hpp"

namespace taskscope::detail {
namespace {

constexpr std::chrono::milliseconds tick_length{1};
constexpr std::chrono::milliseconds time_beside{2};

}  // namespace

void core_turns::keep_watch() noexcept {
  had_claims_ = true;
  if (is_watched_) return;
  const auto ring = [](void* self) noexcept { static_cast<core_turns*>(self)->tick(); };
  is_watched_ = alarm_.try_set(now() + tick_length, ring, this);
  // Nobody would end a wait that went on too long.
  if (!is_watched_) let_longest_waiting_run(now(), never);
}

void core_turns::tick() noexcept {
  const guard lock(*this, dispatcher::timer);
  is_watched_ = false;
  can_call_ = true;
  old_calls_ = std::exchange(new_calls_, 0);

  rank_set running = 0;
  bool found_sleeper = false;
  for (core_claim* next = holders_.front(); next != nullptr;) {
    auto& held = static_cast<turn&>(*std::exchange(next, holders_.next(*next)));
    if (held.request != nullptr) running |= set_of(held.request->standing.load());
    found_sleeper = write_off_if_stalled(held) || found_sleeper;
  }
  policy_.tick(running);

  const instant time = now();
  if (found_sleeper) let_longest_waiting_run(time, time);
  if (time - last_impatience_ >= patience_) {
    // In a service, those that have the cores have a better claim to them.
    std::size_t left = threads_ != nullptr ? (cores_ + 1) / 2 : cores_;
    while (left != 0 && let_longest_waiting_run(time, time - patience_)) --left;
  }
  is_relief_overdue_ = policy_.size(claim_kind::relief) != 0 && time - last_relief_ >= patience_;
  // One tick more than is needed, so that steady requests never have to wake the timer.
  if (had_claims_) keep_watch();
  had_claims_ = false;
}

// Returns whether it was asleep.
bool core_turns::write_off_if_stalled(turn& held) noexcept {
  const std::uint32_t checkpoints = held.checkpoints.load(std::memory_order_relaxed);
  if (std::exchange(held.checkpoints_seen_, checkpoints) != checkpoints) held.quiet_ticks_ = 0;
  if (++held.quiet_ticks_ == 1 || policy_.size() == 0) {
    held.quiet_ticks_ = 1;
    return false;
  }
  const nanoseconds cpu = os::cpu_time_of(held.thread_);
  const nanoseconds cpu_before = std::exchange(held.cpu_at_last_, cpu);
  if (held.quiet_ticks_ == 2) {
    held.cpu_at_first_ = cpu;
    return false;
  }
  bool is_in_the_way = false;
  if (request_share* const request = held.request) {
    const nanoseconds used = nanoseconds(request->used.load()) + cpu - held.cpu_at_first_;
    if (used > size_bound.load(std::memory_order_relaxed)) mark_large(*request);
    is_in_the_way = (policy_.who_gives_way(calls()).owners & set_of(request->standing)) != 0;
  }
  const bool is_asleep =
      cpu - cpu_before < nanoseconds(tick_length) / 8 && os::is_asleep(held.thread_);
  if (is_asleep || (is_in_the_way && admits_intruder(held.request->standing))) {
    holders_.erase(held);
    --held_;
    held.is_intruder_ = !is_asleep;
    if (held.is_intruder_) ++intruders_;
    held.since_ = {};
    held.stage_.store(turn::stage::beside);
  }
  return is_asleep;
}

// If a burst of large requests all started beside each other, all would be late. So past a few
// intruders, there is another only for a higher priority, or after a while.
bool core_turns::admits_intruder(rank level) noexcept {
  const instant time = now();
  const bool is_urgent = priority_of(policy_.best()->level) > priority_of(level);
  if (intruders_ >= 2 * cores_ && !is_urgent && time - last_intruder_ < patience_) return false;
  last_intruder_ = time;
  return true;
}

// Returns false, and does nothing, unless it has waited since `waiting_since`.
bool core_turns::let_longest_waiting_run(instant time, instant waiting_since) noexcept {
  turn* longest = nullptr;
  for (rank level = 0; level != rank_count; ++level) {
    const intrusive_list<core_claim>& line = policy_.queue(level, claim_kind::resume);
    for (core_claim* next = line.front(); next != nullptr; next = line.next(*next)) {
      auto* const waiter = static_cast<turn*>(next);
      if (longest == nullptr || waiter->since_ < longest->since_) longest = waiter;
    }
  }
  if (longest == nullptr || longest->since_ > waiting_since) return false;
  policy_.erase(*longest);
  last_impatience_ = time;
  longest->since_ = time + time_beside;
  longest->stage_.store(turn::stage::beside);
  longest->signal.raise();
  return true;
}

}  // namespace taskscope::detail
