// Stands in for core/src/os/system.cpp, and for the threads, locks and clock of the C library.

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>

#include "model.hpp"
#include "os/system.hpp"
#include "stand_ins.hpp"

namespace {

bool has_membarrier = false;

// Each thread has a clock of its own.
thread_local constinit std::chrono::nanoseconds time_here{};
thread_local constinit std::chrono::nanoseconds tick_less_usual{};  // since all must start as zero

// A lock or a condition variable keeps its state in its first word.
std::atomic_ref<int> word_of(void* object) noexcept {
  return std::atomic_ref(*static_cast<int*>(object));
}

void lock(void* mutex) noexcept {
  model::expect(mutex, 0);
  model::spin_until([&] { return word_of(mutex).exchange(1, std::memory_order_acquire) == 0; });
}

void unlock(void* mutex) noexcept { word_of(mutex).store(0, std::memory_order_release); }

}  // namespace

void stand_in::offer_membarrier() noexcept { has_membarrier = true; }

void stand_in::set_tick(std::chrono::nanoseconds tick) noexcept {
  tick_less_usual = tick - usual_tick;
}

void stand_in::pass_time(std::chrono::nanoseconds time) noexcept { time_here += time; }

namespace taskscope::detail::os {

void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected,
                instant /*deadline*/) noexcept {
  model::sleep_while(word, expected);
}

void futex_wake(std::atomic<std::uint32_t>* word) noexcept { model::wake(word); }
bool can_fence_other_threads() noexcept { return has_membarrier; }
void fence_other_threads() noexcept { model::fence_all_threads(); }
nanoseconds thread_cpu_time() noexcept { return {}; }
long thread_sleep_count() noexcept { return 0; }
instant coarse_now() noexcept { return {}; }
nanoseconds coarse_lag() noexcept { return {}; }
stack_bounds this_stack() noexcept { return {}; }
void* map_aligned(std::size_t size, bool /*huge_pages*/) { return model::allocate(size, size); }
void unmap(void* /*memory*/, std::size_t /*size*/) noexcept {}
thread_mark mark_this_thread() noexcept { return {}; }
nanoseconds cpu_time_of(const thread_mark& /*thread*/) noexcept { return {}; }
bool is_asleep(const thread_mark& /*thread*/) noexcept { return true; }
std::size_t current_core() noexcept { return 0; }
std::optional<core_set> exclude_cores(const thread_mark& /*thread*/,
                                      const core_set& /*unwanted*/) noexcept {
  return {};
}
std::optional<core_set> own_cores() noexcept { return {}; }
void set_own_cores(const core_set& /*cores*/) noexcept {}
void name_this_thread(const std::string& /*name*/) noexcept {}
void wake_punctually() noexcept {}
signals_refused::signals_refused() noexcept = default;
signals_refused::~signals_refused() {}  // NOLINT(modernize-use-equals-default)
void after_fork(void (* /*in_child*/)()) noexcept {}
bool is_another_copy_in_use() noexcept { return false; }
thread_exit_hook::thread_exit_hook(void (* /*at_exit*/)(void*)) {}
void thread_exit_hook::set(void* /*value*/) const noexcept {}

}  // namespace taskscope::detail::os

std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  return time_point(time_here += stand_in::usual_tick + tick_less_usual);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int pthread_create(pthread_t* made, const pthread_attr_t* /*attributes*/, void* (*body)(void*),
                   void* argument) noexcept {
  *made = 1;
  model::start_thread(body, argument);
  return 0;
}

int pthread_detach(pthread_t /*thread*/) noexcept { return 0; }

// A local static's guard has the flag in its first byte, and here a lock in its second half.
// The compiler and <cxxabi.h> disagree on the type, so these go by their symbols.
int acquire_guard(char* guard) asm("__cxa_guard_acquire");
void release_guard(char* guard) asm("__cxa_guard_release");

int acquire_guard(char* guard) {
  lock(guard + sizeof(int));
  if (*guard == 0) return 1;
  unlock(guard + sizeof(int));
  return 0;
}

void release_guard(char* guard) {
  std::atomic_ref(*guard).store(1, std::memory_order_release);
  unlock(guard + sizeof(int));
}

int nanosleep(const timespec* /*time*/, timespec* /*left*/) { return 0; }
int sched_yield() noexcept { return 0; }

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  lock(mutex);
  return 0;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  unlock(mutex);
  return 0;
}

int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  word_of(condition).fetch_add(1, std::memory_order_relaxed);
  return 0;
}

// A wait for a time in the first second ends by itself, and any other never does.
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t /*clock*/,
                           const timespec* deadline) {
  if (deadline->tv_sec == 0) {
    pthread_mutex_unlock(mutex);
    time_here = std::max(time_here, std::chrono::nanoseconds(deadline->tv_nsec));
    pthread_mutex_lock(mutex);
    return ETIMEDOUT;
  }
  const int signals = word_of(condition).load();
  pthread_mutex_unlock(mutex);
  model::spin_until([&] { return word_of(condition).load() != signals; });
  return pthread_mutex_lock(mutex);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
