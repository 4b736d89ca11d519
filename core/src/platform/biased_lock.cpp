#include "platform/biased_lock.hpp"

#include "platform/build_mode.hpp"
#include "platform/clock.hpp"
#include "platform/os.hpp"

namespace taskscope::detail {
namespace {

// A kernel fence costs about 8 µs, and the plain lock about 5 ns more than the biased one.
constexpr std::uint32_t locks_before_bias = 128;
constexpr nanoseconds time_to_answer{1000};

}  // namespace

[[gnu::noinline]] biased_lock::ticket biased_lock::lock_shared_as_owner() noexcept {
  inside_.store(0, std::memory_order_release);
  if (mode_.load(std::memory_order_relaxed) == mode::asked) unbias();
  plain_.lock();
  if constexpr (!portable) {
    const std::uint32_t alone = alone_.load(std::memory_order_relaxed) + 1;
    alone_.store(alone, std::memory_order_relaxed);
    if (alone == locks_before_bias && os::can_fence_other_threads()) {
      mode_.store(mode::biased, std::memory_order_relaxed);  // published by the unlock
    }
  }
  return &plain_.word();
}

[[gnu::noinline]] biased_lock::ticket biased_lock::lock_as_visitor() noexcept {
  plain_.lock();
  alone_.store(0, std::memory_order_relaxed);
  mode seen = mode::biased;
  if (mode_.load(std::memory_order_acquire) == seen &&
      mode_.compare_exchange_strong(seen, mode::asked)) {
    const auto answered = [this] { return mode_.load(std::memory_order_acquire) == mode::shared; };
    for (const instant limit = now() + time_to_answer; !answered() && now() < limit;) cpu_relax();
    if (!answered()) {
      os::fence_other_threads();
      spin_until([this] { return inside_.load(std::memory_order_acquire) == 0; });
      mode_.store(mode::shared, std::memory_order_relaxed);  // published by the unlock
    }
  }
  return &plain_.word();
}

}  // namespace taskscope::detail
