// What the engine takes for granted of Linux's clocks and futexes.

#include <doctest/doctest.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>

#include "os/system.hpp"

namespace assumptions {

using namespace std::chrono_literals;
namespace os = taskscope::detail::os;
using taskscope::detail::instant;
using taskscope::detail::never;
using taskscope::detail::now;

TEST_CASE("a futex wait returns at once if the word differs, or its deadline is long past") {
  std::atomic<std::uint32_t> word{1};
  errno = 0;
  os::futex_wait(word, 0, never);
  CHECK(errno == EAGAIN);
  os::futex_wait(word, 1, {});
  CHECK(errno == ETIMEDOUT);
  os::futex_wait(word, 1, instant::min());
  CHECK(errno == EINVAL);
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

TEST_CASE("a signal may end a futex wait, and a deadline just short of never does not") {
  struct sigaction handler {};
  struct sigaction before {};
  handler.sa_handler = [](int /*signal*/) {};
  REQUIRE(sigaction(SIGUSR2, &handler, &before) == 0);
  std::atomic<bool> woken{false};
  std::thread sleeper([&] {
    std::atomic<std::uint32_t> word{0};
    errno = 0;
    os::futex_wait(word, 0, never - 1ns);
    CHECK(errno == EINTR);
    woken = true;
  });
  for (; !woken; std::this_thread::sleep_for(100us)) pthread_kill(sleeper.native_handle(), SIGUSR2);
  sleeper.join();
  sigaction(SIGUSR2, &before, nullptr);
}

TEST_CASE("the coarse clock follows steady_clock from behind") {
  const auto start = now();
  while (os::coarse_now() <= start) std::this_thread::sleep_for(1ms);
  const auto coarse = os::coarse_now();
  CHECK(coarse <= now());
  CHECK(os::coarse_lag() > 0ns);
}

TEST_CASE("the coarse clock has caught up when a thread wakes, however long it slept") {
  // A stalled machine may break the bound now and then, but not every time.
  const auto is_within_its_lag = [] {
    std::this_thread::sleep_for(2 * os::coarse_lag());
    const instant exact = now();
    return exact <= os::coarse_now() + os::coarse_lag();
  };
  int tries = 20;
  while (tries != 0 && !is_within_its_lag()) --tries;
  CHECK(tries != 0);
}

TEST_CASE("timer slack can be turned off, for one thread") {
  const int before = prctl(PR_GET_TIMERSLACK);
  std::thread([] {
    os::wake_punctually();
    CHECK(prctl(PR_GET_TIMERSLACK) <= 1);  // a real-time thread has none
  }).join();
  CHECK(prctl(PR_GET_TIMERSLACK) == before);
}

}  // namespace assumptions
