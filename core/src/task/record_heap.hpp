#pragma once

// One thread's memory for subtask records.
//
// A page holds records of one size, and is found by masking a record's address. Each size has one
// *current* page, in which the owning thread allocates and frees with plain stores. What other
// threads free there goes on an atomic stack, which the owner empties when it runs short.
//
// The other pages are guarded by a biased lock, so any thread can free in them, and whoever empties
// one gives it back to the system. So memory follows the records in use even if the owner sleeps.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <taskscope/detail/subtask_record.hpp>
#include <utility>

#include "os/biased_lock.hpp"
#include "os/build_mode.hpp"
#include "os/hints.hpp"

namespace taskscope::detail {

class record_heap {
 public:
  /// `size` is at most largest_pooled.
  void* allocate(std::size_t size) {
    const std::size_t size_class = class_of_size(size);
    if (shelves_[size_class].free == nullptr) refill(size_class);
    return try_allocate(size_class);
  }

  /// The same, but null if no block is at hand.
  [[gnu::always_inline]] void* try_allocate(std::size_t size_class) noexcept {
    shelf& source = shelves_[size_class];
    block* const taken = source.free;
    if (rarely(taken == nullptr)) return nullptr;
    unpoison(taken, size_of_class(size_class));
    source.free = taken->next;
    return taken;
  }

  /// For any thread. `mine` is that thread's heap, or null if it has none.
  static void free(void* memory, record_heap* mine) noexcept;

  /// The same, quicker, for a thread that has a heap and knows the size class.
  [[gnu::always_inline]] void free_sized(void* memory, std::size_t size_class) noexcept {
    auto* const freed = static_cast<block*>(memory);
    page& source = page_of(freed);
    poison(freed + 1, size_of_class(size_class) - sizeof(block));
    if (shelf& target = shelves_[size_class]; usually(&source == target.current)) {
      prepend(target.free, freed);
    } else {
      source.heap->free_elsewhere(freed, source.heap == this);
    }
  }

  /// Takes in what other threads have freed.
  void collect() noexcept;

  /// The same, after a scope of `forks` subtasks. It costs cache misses, so small scopes share it.
  void collect_after(std::size_t forks) noexcept {
    constexpr std::size_t worthwhile = 64;
    uncollected_forks_ += forks;
    if (uncollected_forks_ >= worthwhile) collect();
  }

  /// Also gives up the empty pages, for a thread that is exiting. It keeps the first of which no
  /// more than `kept_bytes` were ever used.
  void trim(std::size_t kept_bytes = 0) noexcept;

 private:
  struct block {
    block* next;
  };

  struct page {
    // Constant while the page is in use, and read by every thread that frees.
    record_heap* heap;
    std::size_t size_class;
    bool sparse;                         // only what has been carved is resident
    std::atomic<bool> is_current{true};  // written under the lock, and seldom

    // These two are not kept while the page is a current one.
    alignas(cache_line) block* free = nullptr;
    std::size_t used = 0;

    std::size_t carved = sizeof(page);  // bytes from here on have never been handed out
    page* previous = nullptr;
    page* next = nullptr;
  };

  // Where one size is allocated. Its other pages are full, or else on its list.
  struct shelf {
    page* current = nullptr;
    block* free = nullptr;  // in the current page
  };

  // The size of a huge page: a burst faults in ten times faster that way.
  static constexpr std::size_t page_size = std::size_t{2} << 20;

  static page& page_of(block* member) noexcept {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(member) % page_size;
    return *reinterpret_cast<page*>(reinterpret_cast<char*>(member) - offset);
  }

  [[gnu::always_inline]] static void prepend(block*& list, block* freed) noexcept {
    freed->next = std::exchange(list, freed);
    poison(freed, sizeof(block));
  }

  void free_elsewhere(block* freed, bool is_owner) noexcept;
  [[nodiscard]] page* free_in_listed_page(page& source, block* freed) noexcept;
  void send_back(block* freed) noexcept;
  void refill(std::size_t size_class);
  static bool carve(shelf& target) noexcept;
  static std::size_t blocks_carved(const page& source) noexcept;
  void enlist(page& source) noexcept;
  void unlist(page& source) noexcept;
  static void unmap(page* empty) noexcept;

  // For the owner only.
  std::array<shelf, size_classes> shelves_{};
  std::size_t uncollected_forks_ = 0;

  alignas(cache_line) biased_lock lock_;  // guards these two, and the pages that are not current
  std::array<page*, size_classes> listed_{};
  page* spare_ = nullptr;  // one empty page, so that a queue around a page's size maps nothing

  alignas(cache_line) std::atomic<block*> returned_{nullptr};
};

}  // namespace taskscope::detail
