#pragma once

// The scheduler, as the memory model and the search see it.
//
// Threads are coroutines on one real thread. Each run starts from a copy of the program's static
// data, so all that the explorer must remember lives in memory from lasting().

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "model.hpp"

// From the linker: the bounds of the executable's static data.
extern "C" char data_start[], end[];

namespace model {

/// For each thread, the last of its steps that happens before something.
struct vector_clock {
  void join(const vector_clock& other) noexcept {
    for (unsigned index = 0; index != most_threads; ++index) {
      if (other.time[index] > time[index]) time[index] = other.time[index];
    }
  }

  [[nodiscard]] bool covers(const vector_clock& other) const noexcept {
    for (unsigned index = 0; index != most_threads; ++index) {
      if (other.time[index] > time[index]) return false;
    }
    return true;
  }

  std::array<std::uint32_t, most_threads> time;
};

struct thread_view {
  vector_clock clock;
  // A hash of the writes that the thread has read or replaced. A program without data races is
  // determined by these, so two schedules with the same histories have reached the same state.
  std::uint64_t history;
  bool retrying;  // in a busy wait that has failed once, where an old value would add nothing
};

inline std::uint64_t mix(std::uint64_t hash, std::uint64_t value) noexcept {
  hash = (hash ^ (hash >> 29) ^ (value * 0xff51afd7ed558ccdU)) * 0x9e3779b97f4a7c15U + 1;
  return hash ^ (hash >> 32);
}

/// Zeroed, and kept from one run to the next.
template <class T>
T* lasting() {
  return static_cast<T*>(std::calloc(1, sizeof(T)));
}

// The scheduler.

/// Runs the program under one schedule, until it ends or reaches a state that has been explored.
void run_once(void (*program)());
[[noreturn]] void abandon_run() noexcept;
bool is_running() noexcept;

/// False until the program starts a thread. Until then there is nothing to choose or to check.
bool is_concurrent() noexcept;

thread_view& current_view() noexcept;

/// Lets another thread go first. `site` is the code that is about to run.
void offer_switch(const void* site) noexcept;

/// Tells a busy wait that it has read `value`, of `size` bytes, at `address`.
void watch(const volatile void* address, std::size_t size, std::uint64_t value) noexcept;

void print_schedule() noexcept;

// The memory model.

inline constexpr std::size_t stack_size = std::size_t{256} << 10;

char* stack_of(unsigned thread) noexcept;
void reset_memory() noexcept;

// The search.

/// Picks one of `count` ways to go on. If they `deviate`, all but the first count to the bound.
unsigned choose(unsigned count, bool deviate) noexcept;

/// Abandons the run if this state has been explored with at least as many deviations to spare.
void prune_if_explored(std::uint64_t state) noexcept;

/// Whether some schedule has had a write of this atomic and another use with no order between them.
/// Only there does it matter which thread goes first.
bool is_contended(std::uintptr_t address) noexcept;

/// Adds to those. A new one starts the search afresh.
void note_contended(std::uintptr_t address) noexcept;

[[noreturn]] void fail(const char* problem, const void* site = nullptr) noexcept;

}  // namespace model
