// What the engine takes for granted of the C++ runtime, beyond the standard.

#include <doctest/doctest.h>

#include <atomic>
#include <ctime>
#include <exception>
#include <stdexcept>
#include <thread>

#include "os/finally.hpp"
#include "tree/thread_state.hpp"

namespace assumptions {

using taskscope::detail::instant;

static_assert(std::atomic<instant>::is_always_lock_free);

// The timer and the spare threads wait on condition variables. Without this, libstdc++ would turn
// their deadlines into times of the system clock, which can be set back.
#if defined(__GLIBCXX__) && !defined(_GLIBCXX_USE_PTHREAD_COND_CLOCKWAIT)
#error "std::condition_variable does not wait on steady_clock"
#endif

TEST_CASE("each thread's count of uncaught exceptions is where the engine reads it") {
  const auto count = [] { return taskscope::detail::this_thread().exceptions_in_flight(); };
  const auto while_unwinding = [](auto fn) {
    try {
      const taskscope::detail::finally at_end(fn);
      throw std::runtime_error("unwind");
    } catch (const std::runtime_error&) {
    }
  };
  while_unwinding([&] {
    CHECK(count() == 1);
    while_unwinding([&] { CHECK(count() == 2); });
    std::thread([&] { CHECK(count() == 0); }).join();
  });
  CHECK(count() == 0);
}

TEST_CASE("an exception is never copied, so a pointer into it lives as long as its exception_ptr") {
  const std::exception* first = nullptr;
  std::exception_ptr kept;
  try {
    throw std::runtime_error("once");
  } catch (const std::exception& error) {
    first = &error;
    kept = std::nested_exception().nested_ptr();
  }
  try {
    std::rethrow_exception(kept);
  } catch (const std::exception& error) {
    CHECK(&error == first);
    CHECK(std::current_exception() == kept);
  }
}

TEST_CASE("steady_clock is CLOCK_MONOTONIC") {
  const instant before = std::chrono::steady_clock::now();
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const instant between(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
  CHECK(before <= between);
  CHECK(between <= std::chrono::steady_clock::now());
}

}  // namespace assumptions
