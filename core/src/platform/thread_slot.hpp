#pragma once

// A pthread key's value without the call, which would be a fifth of the cost of a fork.
//
// glibc keeps the values of its first 32 keys in the thread's descriptor (`specific_1stblock` in
// nptl/descr.h), which lies at a fixed distance from the thread pointer. No manual promises that,
// so the place is searched for and then tested.

#include <cstdint>

namespace taskscope::detail {

/// The distance from any thread's pointer to its value for `key`, or 0 if there is none. This
/// thread's is `value`, which is not null.
std::int16_t find_thread_slot(unsigned key, const void* value) noexcept;

/// Each thread calls this before it reads the slot, where a deleted key may have left a value.
void prepare_thread_slot(unsigned key) noexcept;

[[gnu::always_inline]] inline void* read_thread_slot(std::int16_t distance) noexcept {
  return *reinterpret_cast<void* const volatile*>(static_cast<char*>(__builtin_thread_pointer()) +
                                                  distance);
}

}  // namespace taskscope::detail
