#include "sched/algorithm_help.hpp"

#include <algorithm>
#include <chrono>
#include <new>
#include <optional>

#include "os/alarm.hpp"
#include "os/system.hpp"
#include "tbb/arenas.hpp"

namespace taskscope::detail {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds first_slice = 8ms;  // ending one costs about a hundredth of that
constexpr nanoseconds longest_slice = 32ms;
constexpr nanoseconds trial_slice = 200us;

}  // namespace

std::optional<nanoseconds> wait_in_tbb(wake_signal& signal, bridge::tag isolation,
                                       nanoseconds slice) noexcept {
  struct limit {
    wake_signal& signal;
    instant rang = never;
  } state{signal};
  const auto ring = [](void* argument) noexcept {
    auto& target = *static_cast<limit*>(argument);
    target.rang = now();
    target.signal.raise();
  };
  alarm end;
  if (!end.try_set(now() + slice, ring, &state)) return nanoseconds{};
  signal.help(isolation);
  const instant ended = now();
  end.cancel();
  if (state.rang == never) return std::nullopt;
  signal.take();
  return ended - state.rang;
}

bool algorithm_help::run(wake_signal& signal, bridge::tag isolation) noexcept {
  if (slice_ == 0ns) {
    if (wait_in_tbb(signal, isolation, first_slice)) slice_ = first_slice;
    return true;
  }
  try {
    const steal_detector detector;
    const nanoseconds cpu_before = os::thread_cpu_time();
    const long sleeps_before = os::thread_sleep_count();
    const std::optional<nanoseconds> overrun = wait_in_tbb(signal, isolation, slice_);
    if (!overrun) return true;
    // On busy cores a wait that only spins uses little processor time too, as it keeps yielding.
    const bool has_computed = os::thread_cpu_time() - cpu_before > (slice_ + *overrun) / 8;
    const bool slept =
        slice_ > trial_slice && !has_computed && os::thread_sleep_count() != sleeps_before;
    if (slept || detector.has_stolen()) {
      slice_ = std::clamp(2 * slice_, first_slice, longest_slice);
      return true;
    }
    // A wait that was in a task from its own deque ends late.
    const bool ended_late = *overrun > trial_slice && has_computed;
    slice_ = ended_late ? first_slice / 4 : trial_slice;
    return ended_late;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace taskscope::detail
