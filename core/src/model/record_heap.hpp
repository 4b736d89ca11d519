#pragma once

// One thread's memory for subtask records.
//
// A page holds records of one size, and is found by masking a record's address. The owning thread
// allocates and frees with plain stores. Other threads push what they free on one atomic stack,
// which the owner empties when it runs short, and after a join that had helpers. An empty page goes
// back to the system, so memory follows the records in use.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <taskscope/detail/subtask_record.hpp>

#include "platform/build_mode.hpp"
#include "platform/hints.hpp"

namespace taskscope::detail {

class record_heap {
 public:
  /// `size` is at most largest_pooled.
  [[gnu::always_inline]] void* allocate(std::size_t size) {
    page* source = current_[class_of(size)];
    if (rarely(source == nullptr) || rarely(source->free == nullptr))
      source = &refill(class_of(size));
    block* taken = source->free;
    unpoison(taken, size);
    source->free = taken->next;
    ++source->used;
    return taken;
  }

  /// For any thread. `mine` is that thread's heap, or null if it has none.
  [[gnu::always_inline]] static void free(void* memory, record_heap* mine) noexcept {
    auto* freed = static_cast<block*>(memory);
    page& source = page_of(freed);
    poison(freed + 1, source.block_size - sizeof(block));
    if (source.heap == mine) [[likely]] {
      mine->free_own(source, freed);
    } else {
      source.heap->send_back(freed);
    }
  }

  /// Takes in what other threads have freed.
  void collect() noexcept;

  /// Also gives up every empty page, for a thread that is exiting.
  void trim() noexcept;

 private:
  struct block {
    block* next;
  };

  struct page {
    // Constant while the page is in use, and read by every thread that frees.
    record_heap* heap;
    std::size_t block_size;

    alignas(cache_line) block* free = nullptr;
    std::size_t used = 0;
    std::size_t carved = sizeof(page);  // bytes from here on have never been handed out
    // A page is its class's current one, or on the class's list if it has room, or else full.
    enum : std::uint8_t { current, listed, full } place = current;
    page* previous = nullptr;
    page* next = nullptr;
  };

  // The size of a huge page: a burst faults in ten times faster that way.
  static constexpr std::size_t page_size = std::size_t{2} << 20;
  static constexpr std::size_t classes = largest_pooled / pool_alignment + 1;

  static std::size_t class_of(std::size_t size) noexcept {
    return (size + pool_alignment - 1) / pool_alignment;
  }

  static page& page_of(block* member) noexcept {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(member) % page_size;
    return *reinterpret_cast<page*>(reinterpret_cast<char*>(member) - offset);
  }

  [[gnu::always_inline]] void free_own(page& source, block* freed) noexcept {
    freed->next = source.free;
    poison(freed, sizeof(block));
    source.free = freed;
    --source.used;
    if (rarely(source.place != page::current) && (source.used == 0 || source.place == page::full))
        [[unlikely]] {
      refile(source);
    }
  }

  void send_back(block* freed) noexcept;
  page& refill(std::size_t size_class);
  static bool carve(page& source) noexcept;
  void refile(page& source) noexcept;
  void unlist(page& source) noexcept;
  static void unmap(page* empty) noexcept;

  std::array<page*, classes> current_{};
  std::array<page*, classes> listed_{};
  page* spare_ = nullptr;  // one empty page, so that a queue around a page's size maps nothing
  alignas(cache_line) std::atomic<block*> returned_{nullptr};
};

}  // namespace taskscope::detail
