// What the engine takes for granted of threads, signals and fork(), in Linux and its C library.

#include <doctest/doctest.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <stop_token>
#include <string>
#include <thread>

#include "os/build_mode.hpp"
#include "os/system.hpp"

namespace assumptions {

namespace os = taskscope::detail::os;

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

TEST_CASE("an exit hook that sets its value again is called again") {
  static const os::thread_exit_hook hook([](void* calls) {
    if (++*static_cast<int*>(calls) == 1) hook.set(calls);
  });
  int calls = 0;
  std::thread([&] { hook.set(&calls); }).join();
  CHECK(calls == 2);
}

TEST_CASE("a thread's name is cut to 15 bytes, and not refused") {
  std::array<char, 16> name{};
  std::thread([&] {
    os::name_this_thread("0123456789abcdefghij");
    prctl(PR_GET_NAME, name.data());
  }).join();
  CHECK(std::string(name.data()) == "0123456789abcde");
}

bool is_blocked(int signal) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return sigismember(&mask, signal) == 1;
}

TEST_CASE("a thread starts with the signals refused that its creator had refused") {
  const bool before = is_blocked(SIGUSR1);
  {
    const os::signals_refused inherited;
    std::thread([] {
      CHECK(is_blocked(SIGUSR1));
      CHECK_FALSE(is_blocked(SIGSEGV));  // a fault with that blocked is undefined
    }).join();
  }
  CHECK(is_blocked(SIGUSR1) == before);
}

// Runs `body` in a child process, which exits with what it returns. Returns that.
int status_of_child(int (*body)()) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(100);  // so that a child that hangs does not outlive the test
    std::_Exit(body());
  }
  int status = 0;
  REQUIRE(child > 0);
  REQUIRE(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST_CASE("a reset runs in the child of fork(), and not in the parent") {
  static int resets = 0;
  os::after_fork([] { ++resets; });
  CHECK(status_of_child([] { return resets; }) == 1);
  CHECK(resets == 0);
}

TEST_CASE("the child of fork() can fence other threads if its parent could" *
          doctest::skip(taskscope::detail::plain_locks_only)) {
  const int can_fence = status_of_child([] {
    os::fence_other_threads();  // a failure would show in the answer
    return os::can_fence_other_threads() ? 1 : 0;
  });
  CHECK((can_fence == 1) == os::can_fence_other_threads());
}

#ifndef TASKSCOPE_ASAN  // the sanitizers have allocators of their own
TEST_CASE("the child of fork() can use a heap in which another thread was busy" *
          doctest::skip(taskscope::detail::plain_locks_only)) {
  constexpr std::size_t uncached_size = 10'000;  // so each call takes the heap's lock
  static std::atomic<void*> block;
  const std::jthread busy([](const std::stop_token& stop) {
    block = std::malloc(uncached_size);
    while (!stop.stop_requested()) {
      void* volatile passing = std::malloc(uncached_size);
      std::free(passing);
    }
    std::free(block);
  });
  while (block == nullptr) std::this_thread::yield();
  for (int round = 0; round != 10; ++round) {
    CHECK(status_of_child([] {
            std::free(block);
            return 0;
          }) == 0);
  }
}
#endif

TEST_CASE("exit() calls no thread's exit hook") {
  CHECK(status_of_child([]() -> int {
          // It stands for a static destructor, and keeps those of the parent from running.
          std::atexit([] { std::_Exit(0); });
          os::thread_exit_hook([](void* /*value*/) { std::_Exit(1); }).set(&errno);
          std::exit(2);  // NOLINT(concurrency-mt-unsafe): the child has one thread
        }) == 0);
}

}  // namespace assumptions
