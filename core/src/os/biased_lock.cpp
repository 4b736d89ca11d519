#include "os/biased_lock.hpp"

#include "os/time.hpp"

namespace taskscope::detail {
namespace {

// A kernel fence costs about 8 µs, and the plain lock about 5 ns more than the biased one.
constexpr std::uint32_t locks_before_bias = 128;
constexpr nanoseconds time_to_answer{1000};

}  // namespace

[[gnu::noinline]] biased_lock::ticket biased_lock::lock_shared_as_owner() noexcept {
  inside_.store(0, std::memory_order_release);
  if (mode_.load(std::memory_order_relaxed) != shared) unbias();
  plain_.lock();
  count_up(alone_);
  if (alone_.load(std::memory_order_relaxed) == locks_before_bias &&
      os::can_fence_other_threads()) {
    mode_.store(biased, std::memory_order_relaxed);  // published by the unlock
  }
  return &plain_.word();
}

[[gnu::noinline]] biased_lock::ticket biased_lock::lock_as_visitor(fence_function fence) noexcept {
  plain_.lock();
  alone_.store(0, std::memory_order_relaxed);
  count_up(visits_);
  if (mode_.load(std::memory_order_acquire) != shared) wait_for_lock([&] { revoke_bias(fence); });
  return &plain_.word();
}

void biased_lock::revoke_bias(fence_function fence) noexcept {
  std::uint32_t seen = mode_.load(std::memory_order_acquire);
  while (seen != shared && seen != fenced && !mode_.compare_exchange_strong(seen, asked)) {
  }
  if (seen != fenced) {
    const auto answered = [this] { return mode_.load(std::memory_order_acquire) == shared; };
    if (spin_for(time_to_answer, answered)) return;
    fence();
  }
  spin_until([this] { return inside_.load(std::memory_order_acquire) == 0; });
  mode_.store(shared, std::memory_order_relaxed);  // published by the unlock
}

biased_lock::shared_fence::shared_fence() noexcept {
  // Each has a mark of its own. A lock that has been biased and asked again since this fence began
  // must not pass for fenced.
  static constinit std::atomic<std::uint32_t> made{0};
  mark_ = made.fetch_add(1, std::memory_order_relaxed) | std::uint32_t{1} << 31;
}

void biased_lock::shared_fence::ask(biased_lock& lock) const noexcept {
  std::uint32_t expected = biased;
  if (lock.mode_.load(std::memory_order_relaxed) == expected) {
    lock.mode_.compare_exchange_strong(expected, mark_);
  }
}

void biased_lock::shared_fence::confirm(biased_lock& lock) const noexcept {
  std::uint32_t expected = mark_;
  if (lock.mode_.load(std::memory_order_relaxed) == expected) {
    lock.mode_.compare_exchange_strong(expected, fenced);
  }
}

}  // namespace taskscope::detail
