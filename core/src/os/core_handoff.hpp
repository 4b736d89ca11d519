#pragma once

// Passes a core from a thread that is about to sleep to one that it wakes.
//
// While the waker is still running no core is idle, so Linux often queues the woken thread behind
// another busy one, and the waker's core then stays idle for milliseconds. So the waker binds the
// sleeper to its own core, and the sleeper undoes that as soon as it runs.

#include <optional>

#include "os/system.hpp"

namespace taskscope::detail {

class core_handoff {
 public:
  /// For the waker, before it wakes the sleeper.
  void bring_here(const os::thread_mark& sleeper) noexcept {
    if (!usual_) usual_ = os::bind_to_this_core(sleeper);
  }

  /// For the sleeper, once it is awake and no waker can be in that call.
  void finish() noexcept {
    if (usual_) os::set_own_cores(*usual_);
    usual_.reset();
  }

 private:
  std::optional<os::core_set> usual_;
};

}  // namespace taskscope::detail
