// Every allocation fails in turn.

#include <doctest/doctest.h>

#include <new>
#include <thread>

#include "memory_shortage.hpp"
#include "programs.hpp"

namespace faults {
namespace {

long refusals() { return memory_shortage::refused_blocks() + memory_shortage::refused_pages(); }

// Returns whether the program got as far as the shortage.
bool run_short_of_memory(const program& subject, long granted, memory_shortage::extent lasts) {
  const long before = refusals();
  // A new thread has empty pools, so that filling them can fail too.
  std::thread([&] {
    INFO("program: ", doctest::String(subject.name), ", allocations granted: ", granted);
    check_survives<std::bad_alloc>([&] {
      const memory_shortage shortage(granted, lasts);
      return subject.run();
    });
  }).join();
  return refusals() != before;
}

void fail_each_allocation(memory_shortage::extent lasts) {
  const long blocks = memory_shortage::refused_blocks();
  const long pages = memory_shortage::refused_pages();
  for (const program& subject : programs()) {
    // Each point twice: what the first run left in a cache moves the later allocations forward.
    for (long run = 0; run_short_of_memory(subject, run / 2, lasts); ++run) {
    }
    INFO("program: ", doctest::String(subject.name));
    CHECK(subject.run());
  }
  CHECK(memory_shortage::refused_blocks() > blocks);
  CHECK(memory_shortage::refused_pages() > pages);
}

TEST_CASE("any one allocation may fail: the program is right, or gets bad_alloc") {
  fail_each_allocation(memory_shortage::extent::once);
}

TEST_CASE("memory may run out for good at any point: the program is right, or gets bad_alloc") {
  fail_each_allocation(memory_shortage::extent::from_then_on);
}

}  // namespace
}  // namespace faults
