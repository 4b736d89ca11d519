#pragma once

#include <chrono>

#include "os/system.hpp"

namespace taskscope::detail {

/// Made by a thread as it begins a call that is usually over in microseconds.
class stall_detector {
 public:
  /// Whether that thread is asleep, or has computed for a millisecond since.
  [[nodiscard]] bool has_stalled() const noexcept {
    return os::cpu_time_of(thread_) - cpu_time_ > std::chrono::milliseconds(1) ||
           os::is_asleep(thread_);
  }

 private:
  os::thread_mark thread_ = os::mark_this_thread();
  nanoseconds cpu_time_ = os::thread_cpu_time();
};

}  // namespace taskscope::detail
