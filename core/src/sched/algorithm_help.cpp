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

instant wait_in_tbb(wake_signal& signal, bridge::tag isolation, nanoseconds slice) noexcept {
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
  if (!end.try_set(now() + slice, ring, &state)) return now();
  signal.help(isolation);
  end.cancel();
  if (state.rang != never) signal.take();
  return state.rang;
}

bool algorithm_help::run(wake_signal& signal, bridge::tag isolation) noexcept {
  if (slice_ == 0ns) {
    if (wait_in_tbb(signal, isolation, first_slice) != never) slice_ = first_slice;
    return true;
  }
  try {
    const steal_detector detector;
    const nanoseconds cpu_before = os::thread_cpu_time();
    const instant rang = wait_in_tbb(signal, isolation, slice_);
    if (rang == never) return true;
    // A wait that was in the middle of a task has ended late.
    const bool worked = detector.has_stolen() || now() - rang > trial_slice;
    const bool slept = slice_ > trial_slice && os::thread_cpu_time() - cpu_before < slice_ / 2;
    const bool goes_on = worked || slept;
    slice_ = goes_on ? std::clamp(2 * slice_, first_slice, longest_slice) : trial_slice;
    return goes_on;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace taskscope::detail
