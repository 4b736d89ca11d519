#include "platform/thread_slot.hpp"

#include <pthread.h>

#include <cstddef>

namespace taskscope::detail {

std::int16_t find_thread_slot([[maybe_unused]] unsigned key,
                              [[maybe_unused]] const void* value) noexcept {
#ifdef __GLIBC__
  // On 64-bit systems the descriptor is larger than this, and the values lie within it.
  constexpr std::ptrdiff_t searched = sizeof(void*) == 8 ? 1344 : 0;
  const auto start = static_cast<std::ptrdiff_t>(
      pthread_self() - reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer()));
  if (start < INT16_MIN || start + searched > INT16_MAX) return 0;

  for (std::ptrdiff_t offset = 0; offset != searched; offset += sizeof(void*)) {
    const auto distance = static_cast<std::int16_t>(start + offset);
    if (read_thread_slot(distance) != value) continue;
    pthread_setspecific(key, nullptr);
    const bool follows = read_thread_slot(distance) == nullptr;
    pthread_setspecific(key, value);
    if (follows) return distance;
  }
#endif
  return 0;
}

void prepare_thread_slot(unsigned key) noexcept {
  pthread_setspecific(key, pthread_getspecific(key));
}

}  // namespace taskscope::detail
