#pragma once

// What the compiler and the processor cannot know by themselves.

#include <cstddef>
#include <cstdint>

namespace taskscope::detail {

/// For one term of a condition: compilers guess that a pointer equals no other.
[[gnu::always_inline]] inline bool usually(bool condition) noexcept {
  return __builtin_expect_with_probability(static_cast<long>(condition), 1, 0.995) != 0;
}

[[gnu::always_inline]] inline bool rarely(bool condition) noexcept { return !usually(!condition); }

/// For a walk along a list whose members another core has written. They mostly lie at even steps,
/// so this guesses at those to come, and their cache misses overlap.
inline void prefetch_onward(const void* current, const void* next) noexcept {
  const auto base = reinterpret_cast<std::uintptr_t>(next);
  const std::uintptr_t step = base - reinterpret_cast<std::uintptr_t>(current);
  for (std::uintptr_t ahead = 1; ahead != 7; ++ahead) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(base + ahead * step), 1);
  }
}

/// Data that different threads write is kept this far apart.
inline constexpr std::size_t cache_line = 64;

}  // namespace taskscope::detail
