#include "model/record_heap.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "platform/hints.hpp"
#include "platform/os.hpp"

namespace taskscope::detail {

[[gnu::noinline]] void record_heap::send_back(block* freed) noexcept {
  freed->next = returned_.load(std::memory_order_relaxed);
  // Release: collect() (acquire) may hand the block out again.
  while (!returned_.compare_exchange_weak(freed->next, freed, std::memory_order_release,
                                          std::memory_order_relaxed)) {
  }
}

void record_heap::collect() noexcept {
  if (returned_.load(std::memory_order_relaxed) == nullptr) return;
  for (block* freed = returned_.exchange(nullptr, std::memory_order_acquire); freed != nullptr;) {
    block* const next = freed->next;
    prefetch_onward(freed, next);
    free_own(page_of(freed), freed);
    freed = next;
  }
}

void record_heap::trim() noexcept {
  collect();
  for (page*& source : current_) {
    if (source != nullptr && source->used == 0) unmap(std::exchange(source, nullptr));
  }
  if (spare_ != nullptr) unmap(std::exchange(spare_, nullptr));
}

[[gnu::noinline]] record_heap::page& record_heap::refill(std::size_t size_class) {
  collect();
  page*& source = current_[size_class];
  if (source != nullptr && (source->free != nullptr || carve(*source))) return *source;

  page* fresh = listed_[size_class];
  if (fresh != nullptr) {
    unlist(*fresh);
  } else {
    // A class's first page is touched only as far as it is needed.
    void* memory = spare_ != nullptr ? std::exchange(spare_, nullptr)
                                     : os::map_aligned(page_size, source != nullptr);
    fresh = ::new (memory) page{this, size_class * pool_alignment};
    carve(*fresh);
  }
  if (source != nullptr) source->place = page::full;
  fresh->place = page::current;
  source = fresh;
  return *fresh;
}

// Threads a few more blocks onto an empty free list, in the order of their addresses.
bool record_heap::carve(page& source) noexcept {
  constexpr std::size_t step = 4096;
  const std::size_t size = source.block_size;
  const std::size_t bytes = std::min(step, page_size - source.carved) / size * size;
  char* const first = reinterpret_cast<char*>(&source) + source.carved;
  unpoison(first, bytes);
  block* list = nullptr;
  for (char* next = first + bytes; next != first;) {
    next -= size;
    list = ::new (next) block{list};
  }
  poison(first, bytes);
  source.free = list;
  source.carved += bytes;
  return bytes != 0;
}

// Called when a page other than the current one has gained its first free block, or lost its last
// used one.
[[gnu::noinline]] void record_heap::refile(page& source) noexcept {
  if (source.used == 0) {
    unlist(source);
    if (page* older = std::exchange(spare_, &source)) unmap(older);
    return;
  }
  page*& head = listed_[class_of(source.block_size)];
  source.place = page::listed;
  source.previous = nullptr;
  source.next = head;
  if (head != nullptr) head->previous = &source;
  head = &source;
}

void record_heap::unlist(page& source) noexcept {
  (source.previous != nullptr ? source.previous->next : listed_[class_of(source.block_size)]) =
      source.next;
  if (source.next != nullptr) source.next->previous = source.previous;
}

void record_heap::unmap(page* empty) noexcept {
  unpoison(empty, page_size);  // for whoever maps these addresses next
  os::unmap(empty, page_size);
}

}  // namespace taskscope::detail
