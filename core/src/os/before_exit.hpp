#pragma once

// For a thread that may wake by itself at any time, and then use oneTBB. Once exit() has begun,
// that library's static objects may be gone.

#include <concepts>
#include <cstdlib>
#include <mutex>
#include <shared_mutex>

#include "os/process_wide.hpp"

namespace taskscope::detail {

/// Get the process's one before any such thread starts.
class before_exit {
 public:
  before_exit() noexcept {
    static_cast<void>(std::atexit([] {
      before_exit& self = process_wide<before_exit>();
      const std::lock_guard lock(self.mutex_);
      self.is_exiting_ = true;
    }));
  }

  /// Calls `fn`, which exit() then waits for, unless it is too late. Returns whether it did.
  template <std::invocable F>
  bool call(F fn) {
    const std::shared_lock lock(mutex_);
    if (!is_exiting_) fn();
    return !is_exiting_;
  }

 private:
  std::shared_mutex mutex_;
  bool is_exiting_ = false;
};

}  // namespace taskscope::detail
