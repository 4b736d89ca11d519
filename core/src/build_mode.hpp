#pragma once

// What depends on how the library is built: sanitizers, and the plain forms of its sharp tools.

#include <cstddef>
#include <cstdint>

#if defined(__has_feature)
#define TASKSCOPE_HAS_FEATURE(name) __has_feature(name)
#else
#define TASKSCOPE_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || TASKSCOPE_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define TASKSCOPE_ASAN 1
#endif

namespace taskscope::detail {

/// In a portable build no lock is biased, and nothing is read that oneTBB or the C++ runtime does
/// not declare in a header. ThreadSanitizer cannot see membarrier(), so it gets this form too.
#if defined(TASKSCOPE_PORTABLE) || defined(__SANITIZE_THREAD__) || \
    TASKSCOPE_HAS_FEATURE(thread_sanitizer)
inline constexpr bool portable = true;
#else
inline constexpr bool portable = false;
#endif

/// Tells AddressSanitizer that pooled memory is free.
inline void poison([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t size) noexcept {
#ifdef TASKSCOPE_ASAN
  __asan_poison_memory_region(memory, size);
#endif
}

inline void unpoison([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t size) noexcept {
#ifdef TASKSCOPE_ASAN
  __asan_unpoison_memory_region(memory, size);
#endif
}

/// For one term of a condition: compilers guess that a pointer equals no other.
[[gnu::always_inline]] inline bool usually(bool condition) noexcept {
  return __builtin_expect(static_cast<long>(condition), 1) != 0;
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
