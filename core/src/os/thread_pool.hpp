#pragma once

// Threads for jobs that may not wait for one of TBB's. They are reused, newest first, and end after
// a while without work. Like TBB's workers, each keeps the signal mask, affinity and priority of
// the thread that started it.

namespace taskscope::detail {

using pool_job = void (*)(void* argument) noexcept;

/// Calls `job(argument)` on an idle or new thread. Returns false if the system refuses another.
[[nodiscard]] bool start_on_pool(pool_job job, void* argument) noexcept;

}  // namespace taskscope::detail
