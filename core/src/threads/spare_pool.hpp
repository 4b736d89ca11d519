#pragma once

// The process's spare threads. They are reused, newest first, and end after a while without work.
// Like TBB's workers, each keeps the signal mask, affinity and priority of the one that started it.

#include "scheduling/stealing.hpp"

namespace taskscope::detail {

struct spare_thread;

using spare_job = void (*)(loot work, spare_thread& self) noexcept;

/// An idle or new thread, which now waits for assign() or dismiss(). Null if there are 1,024
/// already, or the system refuses another.
spare_thread* hire_spare() noexcept;

/// The job starts with its thread hired, and must see to it that it is assigned or dismissed again.
void assign(spare_thread& thread, spare_job job, const loot& work) noexcept;

void dismiss(spare_thread& thread) noexcept;

}  // namespace taskscope::detail
