#pragma once

// Every call to the operating system. The library supports Linux. What these calls rest on is
// checked by tests/assumptions/linux_*.cpp, and for the loader by tests/hosts/plugin_loader.cpp.

#include <atomic>
#include <bitset>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "os/time.hpp"

namespace taskscope::detail::os {

/// Sleeps while `word` holds `expected`, until `deadline` at most. May return early: at a signal,
/// or at a wake that was meant for an earlier object at that address.
void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected,
                instant deadline) noexcept;

/// Wakes one sleeper. The word need not exist any more: the kernel only uses its address, and
/// futex(2) tells whoever has that address next to expect such wakes.
void futex_wake(std::atomic<std::uint32_t>* word) noexcept;

/// Whether fence_other_threads() is cheap enough to plan on. Never in a portable build.
bool can_fence_other_threads() noexcept;

/// Acts as a full memory fence on every thread of the process. It pairs with a compiler barrier.
void fence_other_threads() noexcept;

/// How often that has been called. For tests.
std::uint64_t fence_count() noexcept;

/// The processor time that this thread has used.
nanoseconds thread_cpu_time() noexcept;

/// How often this thread has gone to sleep. Yielding does not count.
long thread_sleep_count() noexcept;

/// The steady clock as of the kernel's last tick.
instant coarse_now() noexcept;

/// How far coarse_now() is behind at most, unless the machine stalls. Nothing may depend on it for
/// more than being on time.
nanoseconds coarse_lag() noexcept;

struct stack_bounds {
  std::uintptr_t low = 0;
  std::size_t size = 0;  // 0 if unknown
};

/// Under an unlimited RLIMIT_STACK the main thread's is larger than memory, or unknown.
stack_bounds this_stack() noexcept;

/// Zeroed memory aligned to its own size, a power of two and at least a page. Without
/// `huge_pages` only the small pages that are touched take up memory. Throws std::bad_alloc.
void* map_aligned(std::size_t size, bool huge_pages);
void unmap(void* memory, std::size_t size) noexcept;

/// Lets other threads ask about the one that took it, while that one lives.
struct thread_mark {
  int number = 0;
  int clock = 0;
};
thread_mark mark_this_thread() noexcept;

nanoseconds cpu_time_of(const thread_mark& thread) noexcept;

/// A thread that has merely lost its core is not. It counts as asleep if /proc does not tell.
bool is_asleep(const thread_mark& thread) noexcept;

/// Cores, by the kernel's numbers.
using core_set = std::bitset<1024>;

/// The core that the caller is on. It costs no system call.
std::size_t current_core() noexcept;

/// Takes `unwanted` out of the cores that a thread may run on, and returns those that it had. It
/// does nothing, and returns none, if no core would be left, if the kernel refuses, and in a
/// portable build.
std::optional<core_set> exclude_cores(const thread_mark& thread, const core_set& unwanted) noexcept;

/// None in a portable build, or if the kernel does not tell.
std::optional<core_set> own_cores() noexcept;
void set_own_cores(const core_set& cores) noexcept;

/// The kernel keeps the first 15 bytes.
void name_this_thread(const std::string& name) noexcept;

/// Asks the kernel not to round this thread's timed waits up. Threads that it starts inherit that.
void wake_punctually() noexcept;

/// A thread that is started while this exists leaves asynchronous signals to the program's own
/// threads. It inherits the mask: one that it set itself would come too late.
class signals_refused {
 public:
  signals_refused() noexcept;
  signals_refused(const signals_refused&) = delete;
  ~signals_refused();

 private:
  sigset_t before_{};
};

/// Has `reset` called in the child of every fork(), where only the forking thread lives on, and
/// each lock is as some thread left it. glibc has made malloc() usable again by then. Registering
/// can fail only for lack of memory, and then `reset` is not called.
void after_fork(void (*reset)()) noexcept;

/// Notes that this copy of the library is in use, and returns whether another is, in some other
/// module of the process.
bool is_another_copy_in_use() noexcept;

/// Calls a function when a thread that has set a value exits, after its thread_local destructors.
/// exit() calls none, so what the main thread holds serves static destructors too. A value that is
/// set during such a call gets another, for four rounds in all. After that, or if set() finds no
/// memory, there is no call.
class thread_exit_hook {
 public:
  explicit thread_exit_hook(void (*at_exit)(void* value));
  void set(void* value) const noexcept;

 private:
  unsigned key_ = 0;
};

}  // namespace taskscope::detail::os
