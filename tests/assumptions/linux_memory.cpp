// What the engine takes for granted of Linux's mappings, stacks and fences.

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <functional>
#include <thread>
#include <vector>

#include "os/spin_lock.hpp"
#include "os/system.hpp"

namespace assumptions {

namespace os = taskscope::detail::os;

TEST_CASE("mapped memory is zeroed and aligned, and a futex in it may be woken after it has gone") {
  constexpr std::size_t size = std::size_t{2} << 20;
  for (const bool huge_pages : {false, true}) {
    void* const memory = os::map_aligned(size, huge_pages);
    CHECK(reinterpret_cast<std::uintptr_t>(memory) % size == 0);
    CHECK(static_cast<char*>(memory)[0] == 0);
    CHECK(static_cast<char*>(memory)[size - 1] == 0);
    os::unmap(memory, size);
    errno = 0;
    os::futex_wake(static_cast<std::atomic<std::uint32_t>*>(memory));
    CHECK(errno == 0);
  }
}

TEST_CASE("without huge pages, a mapping takes up only what is touched, and that until unmapped") {
  constexpr std::size_t size = std::size_t{2} << 20;
  std::vector<unsigned char> pages(size / static_cast<std::size_t>(getpagesize()));
  void* const memory = os::map_aligned(size, false);
  *static_cast<volatile char*>(memory) = 1;
  REQUIRE(mincore(memory, size, pages.data()) == 0);
  CHECK(std::ranges::count_if(pages, [](unsigned char page) { return page % 2 == 1; }) <= 1);
  os::unmap(memory, size);
  CHECK(mincore(memory, size, pages.data()) == -1);
}

TEST_CASE("membarrier() stands in for the fence that another thread leaves out" *
          doctest::skip(taskscope::detail::plain_locks_only)) {
  REQUIRE(os::can_fence_other_threads());
  // Each side counts up and then reads the other's count. With fences, they cannot both miss.
  constexpr std::size_t rounds = 20'000;
  std::atomic<std::size_t> unfenced{0};
  std::atomic<std::size_t> fenced{0};
  std::vector<std::size_t> seen_after(rounds + 1);    // the unfenced count, after each fenced store
  std::vector<std::size_t> last_to_miss(rounds + 1);  // the last unfenced store that missed it
  std::jthread owner([&] {
    for (std::size_t count = 1, seen = 0; seen != rounds; ++count) {
      unfenced.store(count, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      seen = fenced.load(std::memory_order_relaxed);
      if (seen != rounds) last_to_miss[seen + 1] = count;
    }
  });
  while (unfenced == 0) std::this_thread::yield();
  for (std::size_t round = 1; round <= rounds; ++round) {
    // A pause, so that the rounds last until both threads have a core.
    for (int spin = 0; spin != 200 && unfenced == seen_after[round - 1]; ++spin) {
      taskscope::detail::cpu_relax();
    }
    fenced.store(round, std::memory_order_relaxed);
    os::fence_other_threads();
    seen_after[round] = unfenced.load(std::memory_order_relaxed);
  }
  owner.join();
  CHECK(std::ranges::equal(seen_after, last_to_miss, std::ranges::greater_equal{}));
}

TEST_CASE("a thread can find its stack, which grows downward") {
  const auto check_stack = [] {
    const os::stack_bounds stack = os::this_stack();
    const auto height = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - stack.low;
    CHECK(height < stack.size);
    CHECK(height > stack.size / 2);
  };
  check_stack();
  std::thread(check_stack).join();
}

TEST_CASE("a thread's stack can be used to its last byte, as the guard pages lie beyond") {
  std::thread([] {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    // The kernel reads the byte, so a guard page is an error and not a crash.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    CHECK(write(ends[1], reinterpret_cast<void*>(os::this_stack().low), 1) == 1);
    for (const int end : ends) close(end);
  }).join();
}

TEST_CASE("the main thread's stack is found even if no file can be opened") {
  rlimit stack{};
  rlimit files{};
  REQUIRE(getrlimit(RLIMIT_STACK, &stack) == 0);
  REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
  const rlimit one_mebibyte{1 << 20, stack.rlim_max};
  const rlimit no_files{0, files.rlim_max};

  REQUIRE(setrlimit(RLIMIT_STACK, &one_mebibyte) == 0);
  const os::stack_bounds as_listed = os::this_stack();
  REQUIRE(setrlimit(RLIMIT_NOFILE, &no_files) == 0);
  const os::stack_bounds as_inferred = os::this_stack();
  setrlimit(RLIMIT_NOFILE, &files);
  setrlimit(RLIMIT_STACK, &stack);

  CHECK(as_inferred.size == one_mebibyte.rlim_cur);
  CHECK(as_listed.low - as_inferred.low < 4096);
}

}  // namespace assumptions
