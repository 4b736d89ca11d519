// Programs that use signals. Each test needs a fresh process.

#include <doctest/doctest.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <taskscope/taskscope.hpp>
#include <thread>

#include "thread_census.hpp"
#include "workload.hpp"

namespace hosts {

TEST_CASE("the timer takes no signal that the program waits for even as it starts") {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGUSR1);
  auto scope = taskscope::open({.timeout = std::chrono::hours(1)});
  pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  kill(getpid(), SIGUSR1);  // which ends the process if any thread takes it
  while (count_threads("taskscope-timer") == 0) std::this_thread::yield();
  int received = 0;
  sigwait(&awaited, &received);
  CHECK(received == SIGUSR1);
}

TEST_CASE("signals cut no sleep or join short") {
  using namespace std::chrono_literals;
  struct sigaction handler {};
  handler.sa_handler = [](int /*signal*/) {};
  REQUIRE(sigaction(SIGUSR1, &handler, nullptr) == 0);
  std::atomic<bool> done = false;
  const std::jthread sender([&done, target = pthread_self()] {
    for (; !done; std::this_thread::sleep_for(200us)) pthread_kill(target, SIGUSR1);
  });
  const auto earliest = std::chrono::steady_clock::now() + 10ms;
  taskscope::this_task::sleep_for(10ms);
  CHECK(std::chrono::steady_clock::now() >= earliest);
  CHECK(everything_works());
  done = true;
}

}  // namespace hosts
