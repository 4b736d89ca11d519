// What the engine takes for granted of Linux and its C library.

#include <doctest/doctest.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "platform/os.hpp"
#include "platform/spin_lock.hpp"

namespace assumptions {

using namespace std::chrono_literals;
namespace os = taskscope::detail::os;
using taskscope::detail::never;
using taskscope::detail::now;

TEST_CASE("a futex wait returns at once if the word differs, or its deadline is long past") {
  std::atomic<std::uint32_t> word{1};
  errno = 0;
  os::futex_wait(word, 0, never);
  CHECK(errno == EAGAIN);
  os::futex_wait(word, 1, {});
  CHECK(errno == ETIMEDOUT);
}

TEST_CASE("a futex's deadline is a time of steady_clock") {
  std::atomic<std::uint32_t> word{0};
  const auto deadline = now() + 2ms;
  for (errno = 0; errno != ETIMEDOUT;) os::futex_wait(word, 0, deadline);
  CHECK(now() >= deadline);
}

TEST_CASE("a futex wake ends a wait that has no deadline") {
  std::atomic<std::uint32_t> word{0};
  std::atomic<bool> woken{false};
  const std::jthread sleeper([&] {
    errno = 0;
    os::futex_wait(word, 0, never);
    CHECK(errno == 0);
    woken = true;
  });
  for (; !woken; std::this_thread::yield()) os::futex_wake(&word);
}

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

TEST_CASE("membarrier() stands in for the fence that another thread leaves out") {
  if (!os::can_fence_other_threads()) return;  // and then the engine does not lean on it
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

TEST_CASE("the coarse clock follows steady_clock from behind") {
  const auto start = now();
  while (os::coarse_now() <= start) std::this_thread::sleep_for(1ms);
  const auto coarse = os::coarse_now();
  CHECK(coarse <= now());
  CHECK(os::coarse_lag() > 0ns);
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

TEST_CASE("a thread's exit hook runs after its thread_local destructors") {
  static const os::thread_exit_hook hook(
      [](void* log) { *static_cast<std::string*>(log) += "hook"; });
  struct local {
    ~local() { *log += "destructor "; }
    std::string* log;
  };
  std::string log;
  std::thread([&] {
    thread_local const local first{&log};
    hook.set(&log);
  }).join();
  CHECK(log == "destructor hook");
}

TEST_CASE("a pthread key can be found by its value, as keys never made answer null") {
  pthread_key_t key{};
  REQUIRE(pthread_key_create(&key, nullptr) == 0);
  int value = 0;
  CHECK_FALSE(os::key_of_thread_value(&value).has_value());
  pthread_setspecific(key, &value);
  CHECK(os::key_of_thread_value(&value) == key);
  std::thread([&] { CHECK(os::thread_value(key) == nullptr); }).join();
  pthread_key_delete(key);
}

}  // namespace assumptions
