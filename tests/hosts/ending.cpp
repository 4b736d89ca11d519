// What the library leaves behind in a process. Each test needs a fresh one.

#include <doctest/doctest.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <chrono>
#include <latch>
#include <new>
#include <taskscope/service.hpp>
#include <taskscope/taskscope.hpp>
#include <thread>

#include "thread_census.hpp"
#include "workload.hpp"

namespace hosts {
namespace {

bool finalizes() {
  tbb::task_scheduler_handle scheduler(tbb::attach{});
  return tbb::finalize(scheduler, std::nothrow);
}

// The library's threads end by themselves when idle, which a stalled test can miss.
void work_until_threads_idle() {
  do {
    REQUIRE(everything_works());
  } while (count_threads("taskscope-timer") == 0 || count_threads("taskscope-spare") == 0);
}

// Leaves some requests asleep, which takes spare threads, and has others end in the queue.
void keep_busy(taskscope::service& service) {
  using namespace std::chrono_literals;
  CHECK(service.submit(everything_works).get());
  for (int index = 0; index != 4; ++index) {
    service.submit([] { taskscope::this_task::sleep_for(24h); });
  }
  const auto expiring = service.submit({.timeout = 1ms}, [] {});
  CHECK_THROWS_AS(expiring.get(), taskscope::timeout_error);
}

}  // namespace

TEST_CASE("tbb::finalize succeeds right after the last scope") {
  for (int round = 0; round < 5; ++round) {
    for (const auto features : {plain_features(), threaded_features()}) {
      for (const feature& next : features) {
        INFO(doctest::String(next.name));
        REQUIRE(next.works());
        REQUIRE(finalizes());
      }
    }
  }
}

TEST_CASE("tbb::finalize succeeds after scopes in an arena of their own") {
  tbb::task_arena().execute([] { CHECK(everything_works()); });
  CHECK(finalizes());
}

TEST_CASE("tbb::finalize succeeds after scopes on a thread that has ended") {
  std::thread([] { CHECK(everything_works()); }).join();
  CHECK(finalizes());
}

TEST_CASE("tbb::finalize returns after a join beneath a newer task with no worker to tidy up") {
  tbb::task_scheduler_handle scheduler(tbb::attach{});
  const tbb::global_control no_workers(tbb::global_control::max_allowed_parallelism, 1);
  {
    auto scope = taskscope::open();
    scope.fork([] {});
    tbb::task_group newer;
    newer.run([] {});
    scope.join();
    newer.wait();
  }
  CHECK(tbb::finalize(scheduler, std::nothrow));
}

TEST_CASE("tbb::finalize succeeds after a joiner has helped with a long algorithm") {
  std::latch started(1);
  auto scope = taskscope::open();
  scope.fork([&] {
    started.count_down();
    tbb::parallel_for(0, 100,
                      [](int) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
  });
  if (tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism) > 1)
    started.wait();
  scope.join();
  scope.close();
  CHECK(finalizes());
}

TEST_CASE("tbb::finalize succeeds after scopes that were given an arena") {
  for (int round = 0; round < 5; ++round) {
    {
      tbb::task_arena arena(2);
      taskscope::all({.arena = &arena}, [] { CHECK(all_work(plain_features())); });
    }
    REQUIRE(finalizes());
  }
}

TEST_CASE("tbb::finalize succeeds right after a service is destroyed") {
  for (int round = 0; round < 4; ++round) {
    static_cast<void>(taskscope::service());
    REQUIRE(finalizes());
    {
      taskscope::service service({.max_running = 4});
      keep_busy(service);
    }
    REQUIRE(finalizes());
  }
}

TEST_CASE("tbb::finalize succeeds while a ticket outlives its service") {
  const auto request = [] {
    taskscope::service service;
    const auto accepted = service.submit(everything_works);
    service.drain();
    return accepted;
  }();
  CHECK(finalizes());
  CHECK(request.get());
}

TEST_CASE("the process exits while a service is idle") {
  static auto* const volatile service = new taskscope::service;
  CHECK(service->submit(everything_works).get());
}

TEST_CASE("the process exits while a service has unfinished requests") {
  static auto* const volatile service = new taskscope::service({.max_running = 4});
  keep_busy(*service);
}

TEST_CASE("LeakSanitizer finds nothing after a scope was given the arena that its owner is in") {
  tbb::parallel_for(0, 1, [](int) {});  // gives this thread an arena
  tbb::task_arena own{tbb::attach{}};
  CHECK(std::get<0>(taskscope::all({.arena = &own}, [] { return 7; })) == 7);
}

TEST_CASE("the process exits while the library's threads are idle") { work_until_threads_idle(); }

TEST_CASE("the library's threads end when idle and come back when needed") {
  work_until_threads_idle();
  while (count_library_threads() != 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  CHECK(everything_works());
}

TEST_CASE("no thread is started until a deadline needs one") {
  const tbb::global_control no_workers(tbb::global_control::max_allowed_parallelism, 1);
  const int before = count_threads();
  CHECK(all_work(plain_features()));
  tbb::task_group().run_and_wait([] { CHECK(all_work(plain_features())); });
  CHECK(count_threads() == before);

  auto scope = taskscope::open({.timeout = std::chrono::hours(1)});
  CHECK(count_threads() > before);
}

}  // namespace hosts
