#include "scheduling/lookout.hpp"

#include <algorithm>
#include <thread>

#include "model/scope_node.hpp"
#include "platform/hints.hpp"

namespace taskscope::detail {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds least_patience = 250ns;
constexpr nanoseconds most_patience = 256us;
constexpr nanoseconds linger_time = 3us;

void pause_for(nanoseconds time) noexcept {
  for (const instant until = now() + time; now() < until;) cpu_relax();
}

// Waits out the patience, unless the owner gets stuck in something long. Returns how long its steps
// have been taking.
nanoseconds watch(const thread_state& victim, nanoseconds patience) noexcept {
  constexpr nanoseconds longest_look = 3us;  // each look costs the owner a cache miss
  const nanoseconds look = std::min(patience, longest_look);
  std::uint32_t steps = victim.steps.load(std::memory_order_relaxed);
  for (const instant end = now() + patience;;) {
    pause_for(look);
    const std::uint32_t before = std::exchange(steps, victim.steps.load(std::memory_order_relaxed));
    if (steps == before || now() >= end) return look / std::max(steps - before, 1U);
    std::this_thread::yield();  // in case threads outnumber cores
  }
}

}  // namespace

pace lookout::wait(const thread_state& self) noexcept {
  in_vain_ = watching_ && !hears_bell();
  patience_ = victim_.patience.load(std::memory_order_relaxed);
  if (watching_ || patience_ == 0ns || &self == &victim_) {
    // The bell rings at the first fork, and an owner that loses its lock during the others is slow.
    if (watching_ && self.learnt.queued > 1)
      pause_for(std::min<std::size_t>(self.learnt.queued, 16) * 16ns);
    prefetch();
    return pace();
  }
  sign_on();
  const nanoseconds step = watch(victim_, patience_);
  prefetch();
  pace timing(step);
  timing.grant(patience_ / 32);  // so that a run of short subtasks does not hide the long ones
  return timing;
}

station* lookout::sign_off() noexcept {
  if (!std::exchange(watching_, false)) return nullptr;
  victim_.watcher.store(nullptr, std::memory_order_relaxed);
  return std::exchange(victim_.watched_station, nullptr);
}

void lookout::stay_on() noexcept {
  bell_ = victim_.bell.load(std::memory_order_relaxed);
  sign_on();
}

void lookout::report(bool paid) const noexcept {
  const nanoseconds next = paid ? 0ns : std::clamp(2 * patience_, least_patience, most_patience);
  if (next != patience_ && !in_vain_) victim_.patience.store(next, std::memory_order_relaxed);
}

void lookout::sign_on() noexcept {
  const bridge::dispatcher* nobody = nullptr;
  watching_ = sender_ != nullptr && victim_.watcher.compare_exchange_strong(nobody, sender_);
}

bool lookout::hears_bell() noexcept {
  for (const instant end = now() + linger_time;
       victim_.bell.load(std::memory_order_relaxed) == bell_;) {
    if (now() >= end) return false;
  }
  scope_ = victim_.rung_for.load(std::memory_order_relaxed);
  return true;
}

// The lines that a visit uses would otherwise arrive one after another.
void lookout::prefetch() const noexcept {
  prefetch_for_writing(&victim_.lock);
  const auto* const node = static_cast<const scope_node*>(scope_);
  prefetch_for_writing(&node->queue);
  prefetch_for_writing(&node->holds);
  prefetch_for_writing(&node->own_station);
  __builtin_prefetch(&node->thread);
  __builtin_prefetch(&node->joiner);
  __builtin_prefetch(&node->own_lineage);
}

}  // namespace taskscope::detail
