#pragma once

// What a TBB thread does when it picks up a station's runner.
//
// The station may be gone by then, so the runner names it by its thread and the id of its base
// lane. The thread takes the oldest subtasks there. If more are left, the errand stays with it: it
// offers that to a third thread while it works, and otherwise comes back itself. If none are left
// it asks the station for attention, and the next fork sends a runner. After a time slice it lets
// the arena's enqueued tasks go first.

#include "platform/tbb_bridge.hpp"

namespace taskscope::detail {

void run_errand(const bridge::errand& job) noexcept;

}  // namespace taskscope::detail
