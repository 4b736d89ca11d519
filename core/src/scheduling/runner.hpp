#pragma once

// What a TBB thread does when it picks up a station's runner.
//
// The station may be gone by then, so the runner names it by its thread and the id of its base
// lane. It takes the oldest subtask there. If more are left it sends the runner out again;
// otherwise it asks the station for attention, and the next fork sends one. A thread that has
// stayed for a whole time slice then lets the arena's enqueued tasks go first.

#include "platform/tbb_bridge.hpp"

namespace taskscope::detail {

void run_errand(const bridge::errand& job) noexcept;

}  // namespace taskscope::detail
