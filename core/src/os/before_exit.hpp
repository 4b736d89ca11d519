#pragma once

// For a thread that may wake by itself at any time, and then use oneTBB. Once exit() has begun,
// that library's static objects may be gone.

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdlib>

#include "os/process_wide.hpp"
#include "os/spin_lock.hpp"

namespace taskscope::detail {

/// Get the process's one before any such thread starts.
class before_exit {
 public:
  before_exit() noexcept {
    static_cast<void>(std::atexit([] {
      before_exit& self = process_wide<before_exit>();
      self.is_exiting_ = true;
      spin_for(std::chrono::milliseconds(100), [&] { return self.calls_ == 0; });
    }));
  }

  /// Calls `fn` unless it is too late, and returns whether it did. exit() waits for it a little.
  template <std::invocable F>
  bool call(F fn) {
    ++calls_;
    const bool is_in_time = !is_exiting_;
    if (is_in_time) fn();
    --calls_;
    return is_in_time;
  }

 private:
  std::atomic<unsigned> calls_{0};
  std::atomic<bool> is_exiting_{false};
};

}  // namespace taskscope::detail
