#include "sched/steal_backoff.hpp"

#include <algorithm>
#include <thread>

#include "os/hints.hpp"
#include "sched/turn_holder.hpp"
#include "tree/scope_node.hpp"

namespace taskscope::detail {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds shortest_delay = 250ns;
constexpr nanoseconds longest_delay = 256us;
constexpr nanoseconds linger_time = 3us;

void pause_for(nanoseconds time) noexcept {
  for (const instant until = now() + time; now() < until;) cpu_relax();
}

// Waits out the delay, unless the owner gets stuck in something long. Returns how long its steps
// have been taking.
nanoseconds time_steps(const thread_state& self, const thread_state& victim,
                       nanoseconds delay) noexcept {
  constexpr nanoseconds longest_look = 3us;  // each look costs the owner a cache miss
  const nanoseconds look = std::min(delay, longest_look);
  std::uint32_t steps = victim.steps.load(std::memory_order_relaxed);
  for (const instant end = now() + delay;;) {
    pause_for(look);
    const std::uint32_t before = std::exchange(steps, victim.steps.load(std::memory_order_relaxed));
    if (steps == before || now() >= end || is_called_away(self))
      return look / std::max(steps - before, 1U);
    std::this_thread::yield();  // in case threads outnumber cores
  }
}

}  // namespace

batch_sizer steal_backoff::wait(const thread_state& self, std::size_t expected) noexcept {
  lingered_in_vain_ = watching_ && !wait_for_offer();
  delay_ = victim_.watch.delay.load(std::memory_order_relaxed);
  if (watching_ || delay_ == 0ns || &self == &victim_) {
    // The offer comes with the first fork. An owner that loses its lock during the others is slow.
    if (watching_ && expected > 1) pause_for(std::min<std::size_t>(expected, 16) * 16ns);
    prefetch();
    return batch_sizer(now());
  }
  sign_on();
  const nanoseconds step = time_steps(self, victim_, delay_);
  prefetch();
  batch_sizer sizer(now(), step);
  sizer.grant(delay_ / 32);  // so that a run of short subtasks does not hide the long ones
  return sizer;
}

std::uint64_t steal_backoff::sign_off() noexcept {
  if (!std::exchange(watching_, false)) return 0;
  victim_.watch.watched_seat.store(nullptr, std::memory_order_relaxed);
  return std::exchange(victim_.watch.promised_id, 0);
}

void steal_backoff::linger() noexcept {
  offers_seen_ = victim_.watch.offers.load(std::memory_order_relaxed);
  sign_on();
}

void steal_backoff::report(bool paid) const noexcept {
  const nanoseconds next = paid ? 0ns : std::clamp(2 * delay_, shortest_delay, longest_delay);
  if (next != delay_ && !lingered_in_vain_) {
    victim_.watch.delay.store(next, std::memory_order_relaxed);
  }
}

void steal_backoff::sign_on() noexcept {
  bridge::seat nobody = nullptr;
  watching_ = seat_ != nullptr && victim_.watch.watched_seat.compare_exchange_strong(nobody, seat_);
}

bool steal_backoff::wait_for_offer() noexcept {
  for (const instant end = now() + linger_time;
       victim_.watch.offers.load(std::memory_order_relaxed) == offers_seen_;) {
    if (now() >= end) return false;
  }
  scope_ = victim_.watch.offered_scope.load(std::memory_order_relaxed);
  return true;
}

// The lines that a visit uses would otherwise arrive one after another.
void steal_backoff::prefetch() const noexcept {
  prefetch_for_writing(&victim_.lock);
  prefetch_for_writing(&victim_.watch);
  scope_node::prefetch_for_visit(scope_);
}

}  // namespace taskscope::detail
