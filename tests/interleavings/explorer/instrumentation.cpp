// The calls that -fsanitize=thread makes the compiler emit, and the allocator. The sanitizer's own
// runtime is not linked: this is how the explorer sees every access of code that knows nothing of
// it.

#include <cstring>
#include <new>

#include "memory.hpp"
#include "schedule.hpp"

namespace {

void access_range(const void* first, std::size_t size, bool writes, const void* site) noexcept {
  for (std::size_t done = 0; done < size; done += sizeof(void*)) {
    model::access(static_cast<const char*>(first) + done, writes, site);
  }
}

template <class T, std::invocable<T> Change>
T update(const model::atomic_access& at, Change change) noexcept {
  const auto before = static_cast<T>(model::begin_update(at));
  model::commit_update(at, static_cast<T>(change(before)));
  return before;
}

template <class T>
T compare_exchange(model::atomic_access at, T expected, T desired, int failure_order) noexcept {
  const auto before = static_cast<T>(model::begin_update(at, expected));
  if (before == expected) {
    model::commit_update(at, desired);
  } else {
    at.order = failure_order;
    model::abandon_update(at);
  }
  return before;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SITE __builtin_return_address(0)
#define AT \
  { address, sizeof *address, order, SITE }

#define PLAIN_ACCESS(kind, size)                                                         \
  void __tsan_##kind##read##size(void* address) { model::access(address, false, SITE); } \
  void __tsan_##kind##write##size(void* address) { model::access(address, true, SITE); }

#define UPDATE(bits, T, name, result)                                        \
  T __tsan_atomic##bits##_##name(volatile T* address, T value, int order) {  \
    return update<T>(AT, [&]([[maybe_unused]] T before) { return result; }); \
  }

#define COMPARE_EXCHANGE(bits, T, strength)                                                   \
  bool __tsan_atomic##bits##_compare_exchange_##strength(volatile T* address, T* expected,    \
                                                         T desired, int order, int failure) { \
    const T wanted = *expected;                                                               \
    const T found = compare_exchange<T>(AT, wanted, desired, failure);                        \
    if (found != wanted) *expected = found;                                                   \
    return found == wanted;                                                                   \
  }

#define ACCESSES(size, bits, T)                                                            \
  PLAIN_ACCESS(, size)                                                                     \
  PLAIN_ACCESS(unaligned_, size)                                                           \
  T __tsan_atomic##bits##_load(volatile T* address, int order) {                           \
    return static_cast<T>(model::load(AT));                                                \
  }                                                                                        \
  void __tsan_atomic##bits##_store(volatile T* address, T value, int order) {              \
    model::store(AT, value);                                                               \
  }                                                                                        \
  UPDATE(bits, T, exchange, value)                                                         \
  UPDATE(bits, T, fetch_add, before + value)                                               \
  UPDATE(bits, T, fetch_sub, before - value)                                               \
  UPDATE(bits, T, fetch_and, before& value)                                                \
  UPDATE(bits, T, fetch_or, before | value)                                                \
  COMPARE_EXCHANGE(bits, T, strong)                                                        \
  COMPARE_EXCHANGE(bits, T, weak)                                                          \
  T __tsan_atomic##bits##_compare_exchange_val(volatile T* address, T expected, T desired, \
                                               int order, int failure) {                   \
    return compare_exchange<T>(AT, expected, desired, failure);                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
ACCESSES(1, 8, std::uint8_t)
ACCESSES(2, 16, std::uint16_t)
ACCESSES(4, 32, std::uint32_t)
ACCESSES(8, 64, std::uint64_t)

void __tsan_read16(void* first) { access_range(first, 16, false, SITE); }
void __tsan_write16(void* first) { access_range(first, 16, true, SITE); }
void __tsan_unaligned_read16(void* first) { access_range(first, 16, false, SITE); }
void __tsan_unaligned_write16(void* first) { access_range(first, 16, true, SITE); }
void __tsan_read_range(void* first, std::size_t size) { access_range(first, size, false, SITE); }
void __tsan_write_range(void* first, std::size_t size) { access_range(first, size, true, SITE); }
void __tsan_vptr_read(void** address) { model::access(address, false, SITE); }
void __tsan_vptr_update(void** address, void* table) {
  model::access(address, *address != table, SITE);
}

void* __tsan_memset(void* to, int value, std::size_t size) {
  access_range(to, size, true, SITE);
  return std::memset(to, value, size);
}

void* __tsan_memmove(void* to, const void* from, std::size_t size) {
  access_range(from, size, false, SITE);
  access_range(to, size, true, SITE);
  return std::memmove(to, from, size);
}

void* __tsan_memcpy(void* to, const void* from, std::size_t size) {
  return __tsan_memmove(to, from, size);
}

void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_atomic_signal_fence(int /*order*/) {}
}

void* operator new(std::size_t size, std::align_val_t wanted) {
  const std::size_t alignment = std::max(static_cast<std::size_t>(wanted), sizeof(void*));
  if (model::is_running()) return model::allocate(size, alignment);
  return std::aligned_alloc(alignment, (size + alignment) & -alignment);
}

void* operator new(std::size_t size) {
  return operator new(size, std::align_val_t{alignof(std::max_align_t)});
}

void operator delete(void* memory) noexcept {
  if (!model::deallocate(memory)) std::free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }

void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
