#include "task/record_heap.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "os/hints.hpp"
#include "os/system.hpp"

namespace taskscope::detail {

[[gnu::noinline]] void record_heap::free(void* memory, record_heap* mine) noexcept {
  auto* const freed = static_cast<block*>(memory);
  const page& source = page_of(freed);
  if (mine != nullptr) return mine->free_sized(freed, source.size_class);
  poison(freed + 1, size_of_class(source.size_class) - sizeof(block));
  source.heap->free_elsewhere(freed, false);
}

[[gnu::noinline]] void record_heap::free_elsewhere(block* freed, bool is_owner) noexcept {
  page& source = page_of(freed);
  // Should the page stop being current just now, the block waits for the owner's next collect().
  if (source.is_current.load(std::memory_order_relaxed)) return send_back(freed);
  page* surplus = nullptr;
  {
    const biased_guard guard(lock_, is_owner);
    if (source.is_current.load(std::memory_order_relaxed)) return send_back(freed);
    surplus = free_in_listed_page(source, freed);
  }
  if (surplus != nullptr) unmap(surplus);
}

// Returns an empty page to unmap, or null.
record_heap::page* record_heap::free_in_listed_page(page& source, block* freed) noexcept {
  if (source.free == nullptr) enlist(source);
  prepend(source.free, freed);
  if (--source.used != 0) return nullptr;
  unlist(source);
  return std::exchange(spare_, &source);
}

[[gnu::noinline]] void record_heap::send_back(block* freed) noexcept {
  freed->next = returned_.load(std::memory_order_relaxed);
  // Release: collect() (acquire) may hand the block out again.
  while (!returned_.compare_exchange_weak(freed->next, freed, std::memory_order_release,
                                          std::memory_order_relaxed)) {
  }
}

void record_heap::collect() noexcept {
  uncollected_forks_ = 0;
  if (returned_.load(std::memory_order_relaxed) == nullptr) return;
  for (block* freed = returned_.exchange(nullptr, std::memory_order_acquire); freed != nullptr;) {
    block* const next = freed->next;
    prefetch_onward(freed, next);
    free_sized(freed, page_of(freed).size_class);
    freed = next;
  }
}

void record_heap::trim(std::size_t kept_bytes) noexcept {
  collect();
  for (shelf& source : shelves_) {
    if (source.current == nullptr) continue;
    if (source.current->sparse && source.current->carved <= kept_bytes) {
      kept_bytes = 0;
      continue;
    }
    std::size_t used = blocks_carved(*source.current);
    for (block* next = source.free; next != nullptr; --used) {
      unpoison(next, sizeof(block));
      poison(std::exchange(next, next->next), sizeof(block));
    }
    if (used == 0) unmap(std::exchange(source, {}).current);
  }
  const biased_guard guard(lock_, true);
  if (spare_ != nullptr) unmap(std::exchange(spare_, nullptr));
}

[[gnu::noinline]] void record_heap::refill(std::size_t size_class) {
  collect();
  shelf& target = shelves_[size_class];
  page* const full = target.current;
  if (full != nullptr && (target.free != nullptr || carve(target))) return;

  const biased_guard guard(lock_, true);
  if (page* const listed = listed_[size_class]) {
    unlist(*listed);
    listed->is_current.store(true, std::memory_order_relaxed);
    target = {listed, std::exchange(listed->free, nullptr)};
  } else {
    // A class's first page is touched only as far as it is needed.
    const bool sparse = spare_ == nullptr && full == nullptr;
    void* memory =
        spare_ != nullptr ? std::exchange(spare_, nullptr) : os::map_aligned(page_size, !sparse);
    target.current = ::new (memory) page{this, size_class, sparse};
    carve(target);
  }
  if (full == nullptr) return;
  full->used = blocks_carved(*full);
  full->is_current.store(false, std::memory_order_relaxed);
}

std::size_t record_heap::blocks_carved(const page& source) noexcept {
  return (source.carved - sizeof(page)) / size_of_class(source.size_class);
}

// Threads a few more blocks onto an empty free list, in the order of their addresses.
bool record_heap::carve(shelf& target) noexcept {
  page& source = *target.current;
  constexpr std::size_t step = 4096;
  const std::size_t size = size_of_class(source.size_class);
  const std::size_t bytes = std::min(std::max(step, size), page_size - source.carved) / size * size;
  char* const first = reinterpret_cast<char*>(&source) + source.carved;
  unpoison(first, bytes);
  block* list = nullptr;
  for (char* next = first + bytes; next != first;) {
    next -= size;
    list = ::new (next) block{list};
  }
  poison(first, bytes);
  target.free = list;
  source.carved += bytes;
  return bytes != 0;
}

void record_heap::enlist(page& source) noexcept {
  page*& head = listed_[source.size_class];
  source.previous = nullptr;
  source.next = head;
  if (head != nullptr) head->previous = &source;
  head = &source;
}

void record_heap::unlist(page& source) noexcept {
  (source.previous != nullptr ? source.previous->next : listed_[source.size_class]) = source.next;
  if (source.next != nullptr) source.next->previous = source.previous;
}

void record_heap::unmap(page* empty) noexcept {
  unpoison(empty, page_size);  // for whoever maps these addresses next
  os::unmap(empty, page_size);
}

}  // namespace taskscope::detail
