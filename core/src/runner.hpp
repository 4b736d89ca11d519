#pragma once

// What a TBB thread does when it picks up a station's runner.
//
// The station may be gone by then, so the runner names it by its thread and the id of its base
// lane. It takes the oldest subtask there. If more are left it sends the runner out again;
// otherwise it asks the station for attention, and the next fork sends one.

#include <cstdint>

namespace taskscope::detail {

/// `thread` is a thread_state.
void run_errand(void* thread, std::uint64_t station_id) noexcept;

}  // namespace taskscope::detail
