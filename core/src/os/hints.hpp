#pragma once

// What the compiler and the processor cannot know by themselves.

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace taskscope::detail {

/// For one term of a condition: compilers guess that a pointer equals no other.
[[gnu::always_inline]] inline bool usually(bool condition) noexcept {
  return __builtin_expect_with_probability(static_cast<long>(condition), 1, 0.995) != 0;
}

[[gnu::always_inline]] inline bool rarely(bool condition) noexcept { return !usually(!condition); }

/// Where the stack pointer was when the function that asks was called.
[[gnu::always_inline]] inline std::uintptr_t stack_position() noexcept {
  // Unlike __builtin_frame_address(), this needs no frame pointer.
  return reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
}

/// Starts to fetch a line that is about to be written. It never faults.
[[gnu::always_inline]] inline void prefetch_for_writing(const void* address) noexcept {
#ifdef __x86_64__
  // Without -mprfchw the builtin fetches for reading, and the write is then a second miss. The few
  // x86-64 processors that lack this instruction ignore it.
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

/// For a walk along a list whose members another core has written. They mostly lie at even steps,
/// so this guesses at the `count` to come, and their cache misses overlap.
inline void prefetch_onward(const void* current, const void* next, std::size_t count = 7) noexcept {
  const auto base = reinterpret_cast<std::uintptr_t>(next);
  const std::uintptr_t step = base - reinterpret_cast<std::uintptr_t>(current);
  for (std::uintptr_t ahead = 0; ahead != std::min<std::size_t>(count, 7); ++ahead) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    prefetch_for_writing(reinterpret_cast<const void*>(base + ahead * step));
  }
}

/// Data that different threads write is kept this far apart.
inline constexpr std::size_t cache_line = 64;

}  // namespace taskscope::detail
