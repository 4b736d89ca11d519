#pragma once

// What depends on how the library is built: sanitizers, and the choice of lock.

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

// Null unless the program has LeakSanitizer, which it may have even if the library does not.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace taskscope::detail {

/// In a portable build no lock is biased, and membarrier() is never called. ThreadSanitizer cannot
/// see that call, so it gets the plain lock too.
#if defined(TASKSCOPE_PORTABLE) || defined(__SANITIZE_THREAD__) || \
    TASKSCOPE_HAS_FEATURE(thread_sanitizer)
inline constexpr bool plain_locks_only = true;
#else
inline constexpr bool plain_locks_only = false;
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

/// LeakSanitizer does not report what this thread allocates while one of these exists.
class leak_check_pause {
 public:
  leak_check_pause() noexcept {
    if (__lsan_disable != nullptr) __lsan_disable();
  }
  leak_check_pause(const leak_check_pause&) = delete;
  ~leak_check_pause() {
    if (__lsan_enable != nullptr) __lsan_enable();
  }
};

}  // namespace taskscope::detail
