#include "memory_shortage.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <new>

namespace faults {
namespace {

// Relaxed throughout, so that allocating orders nothing for ThreadSanitizer.
constexpr auto relaxed = std::memory_order_relaxed;
std::atomic<bool> is_short{false};
std::atomic<bool> stays_short{false};
std::atomic<long> grants_left{0};
std::atomic<long> blocks_refused{0};
std::atomic<long> pages_refused{0};

bool is_in_tbb(const void* code) {
  Dl_info place{};
  return dladdr(code, &place) != 0 && std::strstr(place.dli_fname, "/libtbb") != nullptr;
}

bool refuses(const void* caller, std::atomic<long>& refusals) {
  if (!is_short.load(relaxed)) return false;
  const long left = grants_left.fetch_sub(1, relaxed);
  if (left > 0 || (left < 0 && !stays_short.load(relaxed))) return false;
  if (is_in_tbb(caller)) {
    grants_left.fetch_add(1, relaxed);
    return false;
  }
  refusals.fetch_add(1, relaxed);
  return true;
}

void* allocate_block(std::size_t size, std::size_t alignment, const void* caller) {
  void* block = nullptr;
  if (refuses(caller, blocks_refused) || posix_memalign(&block, alignment, size) != 0) {
    throw std::bad_alloc();
  }
  return block;
}

}  // namespace

memory_shortage::memory_shortage(long granted, extent lasts) {
  grants_left.store(granted, relaxed);
  stays_short.store(lasts == extent::from_then_on, relaxed);
  is_short.store(true, relaxed);
}

memory_shortage::~memory_shortage() { is_short.store(false, relaxed); }

long memory_shortage::refused_blocks() { return blocks_refused.load(relaxed); }

long memory_shortage::refused_pages() { return pages_refused.load(relaxed); }

}  // namespace faults

// NOLINTBEGIN(*-no-malloc,readability-inconsistent-declaration-parameter-name)

extern "C" [[gnu::noinline]] void* mmap(void* address, std::size_t size, int protection, int flags,
                                        int file, off_t offset) noexcept {
  if (faults::refuses(__builtin_return_address(0), faults::pages_refused)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, size, protection, flags, file, offset));
}

[[gnu::noinline]] void* operator new(std::size_t size) {
  return faults::allocate_block(size, alignof(std::max_align_t), __builtin_return_address(0));
}

[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  return faults::allocate_block(size, std::max(static_cast<std::size_t>(alignment), sizeof(void*)),
                                __builtin_return_address(0));
}

// The standard library's would call the one above, but AddressSanitizer's does not.
void* operator new(std::size_t size, std::align_val_t alignment,
                   const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(size, alignment);
} catch (const std::bad_alloc&) {
  return nullptr;
}

[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }

[[gnu::noinline]] void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }

void operator delete(void* block, std::size_t /*size*/, std::align_val_t alignment) noexcept {
  operator delete(block, alignment);
}

// NOLINTEND(*-no-malloc,readability-inconsistent-declaration-parameter-name)
