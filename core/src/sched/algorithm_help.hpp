#pragma once

// How a joiner helps with TBB algorithms in the subtasks that it is waiting for.
//
// It waits inside TBB, under such a subtask's tag. But nothing tells when the algorithm is over,
// and if the arena has other work queued, such a wait spins. So the timer ends it after a time
// slice, and the joiner looks at how the slice went. It goes on if it stole a task, or slept.

#include <optional>

#include "os/time.hpp"
#include "tbb/bridge.hpp"
#include "tree/wake_signal.hpp"

namespace taskscope::detail {

/// Runs tasks spawned under `isolation` until the signal is raised, or for `slice`. If the timer
/// had to end the wait, it returns how long that took to have effect.
std::optional<nanoseconds> wait_in_tbb(wake_signal& signal, bridge::tag isolation,
                                       nanoseconds slice) noexcept;

class algorithm_help {
 public:
  /// Runs tasks spawned under `isolation`, until the signal is raised or the slice has ended.
  /// Returns false if it only spun, and so should rest before it tries again. It may lower the
  /// signal, so the caller must look at everything again.
  bool run(wake_signal& signal, bridge::tag isolation) noexcept;

 private:
  nanoseconds slice_{};  // 0 until it has used up a first one, which is not looked into
};

}  // namespace taskscope::detail
