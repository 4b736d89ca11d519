#pragma once

// Keeps a thread that is being woken off the cores on which its fellows are computing.
//
// On a busy machine Linux often queues a woken thread behind a running one, while another core is
// idle or is about to be, and takes milliseconds to notice. So the waker narrows the sleeper's
// affinity, and the sleeper restores it as soon as it runs.

#include <optional>

#include "os/system.hpp"

namespace taskscope::detail {

class placement {
 public:
  /// For the waker, before it wakes the sleeper.
  void keep_off(const os::thread_mark& sleeper, const os::core_set& busy) noexcept {
    if (!usual_ && busy.any()) usual_ = os::exclude_cores(sleeper, busy);
  }

  /// For the sleeper, once it is awake and no waker can be in that call.
  void restore() noexcept {
    if (usual_) os::set_own_cores(*usual_);
    usual_.reset();
  }

 private:
  std::optional<os::core_set> usual_;
};

}  // namespace taskscope::detail
