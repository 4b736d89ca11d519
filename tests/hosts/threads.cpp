// Scopes among many threads, and on threads that come and go.

#include <doctest/doctest.h>
#include <oneapi/tbb/global_control.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <latch>
#include <taskscope/taskscope.hpp>
#include <thread>

#include "workload.hpp"

namespace hosts {

TEST_CASE("every feature works on every thread of the arena at once") {
  const std::size_t threads =
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  std::latch all_running(static_cast<std::ptrdiff_t>(threads));
  std::atomic<std::size_t> successes = 0;
  auto scope = taskscope::open();
  for (std::size_t index = 0; index < threads; ++index) {
    scope.fork([&] {
      all_running.arrive_and_wait();
      if (everything_works()) ++successes;
    });
  }
  scope.join();
  CHECK(successes == threads);
}

TEST_CASE("scopes work on threads that come and go") {
  for (int wave = 0; wave < 10; ++wave) {
    std::array<std::jthread, 4> visitors;
    for (auto& visitor : visitors) visitor = std::jthread([] { CHECK(everything_works()); });
  }
}

TEST_CASE("a handle outlives the thread that forked it") {
  std::array<taskscope::subtask<std::size_t>, 20> handles;
  for (std::size_t index = 0; index < handles.size(); ++index) {
    std::thread([&] {
      auto scope = taskscope::open();
      handles[index] = scope.fork([index] { return index; });
      scope.join();
    }).join();
  }
  for (std::size_t index = 0; index < handles.size(); ++index) CHECK(handles[index].get() == index);
}

TEST_CASE("scopes work in thread_local destructors") {
  bool made_before_first_scope = false;
  bool made_after_first_scope = false;
  std::thread([&] {
    thread_local const works_when_destroyed early{made_before_first_scope};
    CHECK(everything_works());
    thread_local const works_when_destroyed late{made_after_first_scope};
  }).join();
  CHECK(made_before_first_scope);
  CHECK(made_after_first_scope);
}

TEST_CASE("scopes work after the library has tidied up for a thread's exit") {
  // Destructors of keys run in the order of the keys, so the library must make its key first.
  REQUIRE(everything_works());
  pthread_key_t key{};
  REQUIRE(pthread_key_create(
              &key, [](void* worked) { *static_cast<bool*>(worked) = everything_works(); }) == 0);
  bool worked = false;
  std::thread([&] {
    CHECK(everything_works());
    pthread_setspecific(key, &worked);
  }).join();
  pthread_key_delete(key);
  CHECK(worked);
}

}  // namespace hosts
