#pragma once

// A sum with a counter for each thread. With it even an empty subtask proves that it ran exactly
// once, and no cache line moves between cores for that.

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace bench::tally {

using counter = std::atomic<std::uint64_t>;

inline constinit thread_local counter* own_counter = nullptr;

[[gnu::cold]] counter* new_counter();

inline void add(std::uint64_t amount) {
  if (own_counter == nullptr) own_counter = new_counter();
  own_counter->store(own_counter->load(std::memory_order_relaxed) + amount,
                     std::memory_order_relaxed);
}

// Everything added so far, by threads whose work the caller has joined.
std::uint64_t total();

}  // namespace bench::tally
