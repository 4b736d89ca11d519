#pragma once

// Every call to the operating system. The library supports Linux.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "platform/clock.hpp"

namespace taskscope::detail::os {

/// Sleeps while `word` holds `expected`, until `deadline` at most. May return early for no reason.
void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected,
                instant deadline) noexcept;

/// Wakes one sleeper. The word need not exist any more: the kernel only uses its address.
void futex_wake(std::atomic<std::uint32_t>* word) noexcept;

/// Whether fence_other_threads() is cheap enough to plan on.
bool can_fence_other_threads() noexcept;

/// Acts as a full memory fence on every thread of the process.
void fence_other_threads() noexcept;

/// The steady clock as of the kernel's last tick.
instant coarse_now() noexcept;

/// How far coarse_now() can be behind.
nanoseconds coarse_lag() noexcept;

struct stack_bounds {
  std::uintptr_t low = 0;
  std::size_t size = 0;  // 0 if unknown
};

stack_bounds this_stack() noexcept;

/// Zeroed memory aligned to its own size, a power of two. Throws std::bad_alloc.
void* map_aligned(std::size_t size, bool huge_pages);
void unmap(void* memory, std::size_t size) noexcept;

void name_this_thread(const std::string& name) noexcept;

/// Asks the kernel not to round this thread's timed waits up.
void wake_punctually() noexcept;

/// Leaves asynchronous signals to the program's own threads.
void refuse_signals() noexcept;

/// Has `reset` called in the child of every fork(), where only the forking thread lives on.
void after_fork(void (*reset)()) noexcept;

/// This thread's value for a pthread key, or null.
void* thread_value(unsigned key) noexcept;

/// The pthread key for which this thread has this value.
std::optional<unsigned> key_of_thread_value(const void* value) noexcept;

/// Calls a function when a thread that has set a value exits, after its thread_local destructors.
/// exit() calls none, so what the main thread holds serves static destructors too.
class thread_exit_hook {
 public:
  explicit thread_exit_hook(void (*at_exit)(void* value));
  void set(void* value) const noexcept;

 private:
  unsigned key_ = 0;
};

}  // namespace taskscope::detail::os
