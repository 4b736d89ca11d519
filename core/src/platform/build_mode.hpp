#pragma once

// What depends on how the library is built: sanitizers, and the plain forms of its sharp tools.

#include <cstddef>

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

}  // namespace taskscope::detail
