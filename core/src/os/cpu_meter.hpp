#pragma once

// How much processor time a thread spends in stretches of its work. The kernel's clock for that
// costs a system call, so a short stretch is measured by the steady clock instead.

#include <algorithm>
#include <chrono>
#include <utility>

#include "os/system.hpp"
#include "os/time.hpp"

namespace taskscope::detail {

class cpu_meter {
 public:
  void start(instant time) noexcept {
    if (time - read_at_ > short_time) read(time);
    started_ = time;
  }

  /// The most that take() could return.
  [[nodiscard]] nanoseconds elapsed(instant time) const noexcept { return time - started_; }

  /// Returns the time used in this stretch, and starts the next.
  nanoseconds take(instant time) noexcept {
    const nanoseconds length = time - std::exchange(started_, time);
    if (length <= short_time) return length;
    const nanoseconds at_start = reading_ + (time - length - read_at_);
    read(time);
    return std::clamp(reading_ - at_start, nanoseconds{}, length);
  }

 private:
  static constexpr std::chrono::microseconds short_time{50};

  void read(instant time) noexcept {
    read_at_ = time;
    reading_ = os::thread_cpu_time();
  }

  instant started_{};
  instant read_at_{};
  nanoseconds reading_{};
};

}  // namespace taskscope::detail
