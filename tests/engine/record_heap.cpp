#include "task/record_heap.hpp"

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <thread>
#include <vector>

namespace record_heap_tests {

using taskscope::detail::largest_pooled;
using taskscope::detail::pool_alignment;
using taskscope::detail::record_heap;
using blocks = std::vector<void*>;

struct trimmed_heap : record_heap {
  ~trimmed_heap() { trim(); }

  // Ten megabytes, which is several pages.
  blocks burst() {
    blocks made(20'000);
    for (void*& next : made) next = allocate(512);
    return made;
  }
};

void free_all(const blocks& all, record_heap* mine) {
  for (void* block : all) record_heap::free(block, mine);
}

std::ptrdiff_t count_mapped(const blocks& all) {
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  return std::ranges::count_if(all, [&](void* block) {
    unsigned char resident = 0;
    const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(block) / page * page;
    return mincore(reinterpret_cast<void*>(start), 1, &resident) == 0;
  });
}

TEST_CASE("blocks of every size are aligned, and do not overlap") {
  trimmed_heap heap;
  blocks made;
  const auto size_of = [](std::size_t index) {
    return sizeof(void*) * (1 + index % (largest_pooled / sizeof(void*)));
  };
  for (std::size_t index = 0; index != 2000; ++index) {
    made.push_back(heap.allocate(size_of(index)));
    std::memset(made.back(), static_cast<unsigned char>(index), size_of(index));
  }
  std::size_t index = 0;
  CHECK(std::ranges::all_of(made, [&](void* block) {
    const std::vector written(size_of(index), static_cast<unsigned char>(index));
    ++index;
    return reinterpret_cast<std::uintptr_t>(block) % pool_alignment == 0 &&
           std::memcmp(block, written.data(), written.size()) == 0;
  }));
  free_all(made, &heap);
}

TEST_CASE("the gaps between blocks that are kept are used again") {
  trimmed_heap heap;
  blocks kept;
  std::set<void*> ever_used;
  for (int round = 0; round != 5; ++round) {
    blocks made = heap.burst();
    ever_used.insert(made.begin(), made.end());
    for (std::size_t index = 0; index != made.size(); ++index) {
      if (index % 1000 == 0) {
        kept.push_back(made[index]);
      } else {
        record_heap::free(made[index], &heap);
      }
    }
  }
  CHECK(ever_used.size() < 40'000);
  free_all(kept, &heap);
}

TEST_CASE("a burst's pages go back to the system") {
  trimmed_heap heap;
  const blocks made = heap.burst();
  SUBCASE("freed by their thread") { free_all(made, &heap); }
  SUBCASE("freed by two others, as their thread collects") {
    const auto middle = made.begin() + std::ssize(made) / 2;
    std::jthread first(free_all, blocks(made.begin(), middle), nullptr);
    std::jthread second(free_all, blocks(middle, made.end()), nullptr);
    heap.collect();
  }
  SUBCASE("freed by another, while their thread does nothing") {
    std::jthread(free_all, made, nullptr).join();
  }
  CHECK(count_mapped(made) < std::ssize(made) / 2);
  heap.trim();
  CHECK(count_mapped(made) == 0);
}

TEST_CASE("trim() leaves a block that is in use") {
  trimmed_heap heap;
  void* const block = heap.allocate(64);
  heap.trim();
  CHECK(count_mapped({block}) == 1);
  record_heap::free(block, &heap);
}

TEST_CASE("trim() can keep one page that has hardly been used, and no other") {
  constexpr std::size_t kept_bytes = 16'384;
  trimmed_heap heap;
  const blocks few{heap.allocate(64), heap.allocate(128)};
  const blocks many = heap.burst();
  free_all(few, &heap);
  free_all(many, &heap);
  heap.trim(kept_bytes);
  CHECK(count_mapped(few) == 1);
  CHECK(count_mapped(many) == 0);
}

#ifdef TASKSCOPE_ASAN
TEST_CASE("a block is poisoned while it is free") {
  trimmed_heap heap;
  char* const block = static_cast<char*>(heap.allocate(64));
  CHECK(__asan_region_is_poisoned(block, 64) == nullptr);
  record_heap::free(block, &heap);
  CHECK(__asan_address_is_poisoned(block) != 0);
  CHECK(__asan_address_is_poisoned(block + 63) != 0);
}
#endif

}  // namespace record_heap_tests
