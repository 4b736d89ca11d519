#pragma once

// The scheduler, as the memory model and the search see it.
//
// Threads are coroutines on one real thread. Each run starts from a copy of the program's static
// data, so all that the explorer must remember lives in memory from lasting().

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "model.hpp"
#include "reduction.hpp"

// From the linker: the bounds of the executable's static data.
extern "C" char data_start[], end[];

namespace model {

/// For each thread, the last of its steps that happens before something.
struct vector_clock {
  void join(const vector_clock& other) noexcept {
    for (unsigned index = 0; index != most_threads; ++index) {
      time[index] = std::max(time[index], other.time[index]);
    }
  }

  void meet(const vector_clock& other) noexcept {
    for (unsigned index = 0; index != most_threads; ++index) {
      time[index] = std::min(time[index], other.time[index]);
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
  bool retrying;        // in a busy wait that has failed once, where an old value would add nothing
  bool read_old_value;  // in its last step
  bool changed_a_value;               // in this round of a busy wait
  const volatile void* awaited_word;  // see expect()
  std::uint64_t awaited_value;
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

/// The value at `address`, unseen by the memory model.
inline std::uint64_t peek(const volatile void* address, std::size_t size) noexcept {
  const auto as = [&]<class T>(T value) {
    std::memcpy(&value, const_cast<const void*>(address), sizeof value);
    return value;
  };
  switch (size) {
    case 1:
      return as(std::uint8_t{});
    case 2:
      return as(std::uint16_t{});
    case 4:
      return as(std::uint32_t{});
    case 8:
      return as(std::uint64_t{});
    default:
      return 0;
  }
}

// The scheduler.

inline constexpr unsigned most_steps = 4096;

enum class status : std::uint8_t {
  ready,
  spinning,   // a round of its busy wait has failed
  asleep,     // on a futex
  expecting,  // see expect()
  postponed,  // see reduction.hpp
  resting,    // see await_rest()
  ended,
};

/// Runs the program under one schedule, until it ends or reaches a state that has been explored.
void run_once(void (*program)());
[[noreturn]] void abandon_run() noexcept;
bool is_running() noexcept;

/// False until the program starts a thread. Until then there is nothing to choose or to check.
bool is_concurrent() noexcept;

thread_view& current_view() noexcept;

/// Lets other threads go first. `site` is the code that is about to run. Returns how many of the
/// latest values a loose read may choose from.
unsigned take_turn(const step& next, const void* site) noexcept;

void block(status why) noexcept;
void unblock(unsigned thread) noexcept;

/// Tells a busy wait that it has read `value`, of `size` bytes, at `address`.
void watch(const volatile void* address, std::size_t size, std::uint64_t value) noexcept;

void print_schedule() noexcept;

// The memory model.

inline constexpr std::size_t stack_size = std::size_t{256} << 10;

char* stack_of(unsigned thread) noexcept;
void reset_memory() noexcept;

}  // namespace model
