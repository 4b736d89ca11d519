// Which tasks a thread takes while it waits in oneTBB.

#include <doctest/doctest.h>
#include <oneapi/tbb/flow_graph.h>

#include "tbb/runner.hpp"
#include "tbb_settings.hpp"

namespace assumptions {
namespace {

// A runner in this thread's deque, which notes whether it has been served.
struct spawned_runner {
  spawned_runner() {
    served = false;
    const auto serve = [](const engine::steal_request& /*request*/) noexcept { served = true; };
    runner.spawn({serve, nullptr, 0, nullptr, nullptr}, bridge::current_seat());
  }

  static inline bool served = false;
  engine::runner runner;
};

}  // namespace

TEST_CASE("a task that the bridge runs is run here, under the context, even if that is cancelled") {
  isolated_context group;
  group.cancel_group_execution();
  std::thread::id thread;
  auto body = [&] {
    thread = std::this_thread::get_id();
    CHECK(tbb::task::current_context() == &group);
  };
  SUBCASE("counted") { bridge::run_as_task(group, body); }
  SUBCASE("isolated") { bridge::run_as_isolated_task(group, 42, body); }
  CHECK(thread == std::this_thread::get_id());
}

TEST_CASE("a task that is run under a tag spawns under it, and leaves other tasks in the deque") {
  workerless_arena().execute([] {
    isolated_context parent;
    tbb::task_group older;
    tbb::task_group inside;
    bool older_ran = false;
    bridge::latch latch;
    latch.close();
    older.run([&] { older_ran = true; });
    bridge::run_as_isolated_task(parent, 42, [&] { inside.run([&] { latch.open(); }); });
    latch.wait(42);
    CHECK_FALSE(older_ran);
    older.wait();
    inside.wait();
  });
}

TEST_CASE("a wait under a tag takes the tasks of another thread with that tag, and no others") {
  tbb::task_arena arena = workerless_arena();
  tbb::task_group group;
  bridge::latch latch;
  latch.close();
  std::atomic<int> foreign_runs{0};
  auto spawn_foreign = [&] { group.run([&] { ++foreign_runs; }); };
  on_new_thread([&] {
    arena.execute([&] {
      bridge::isolate(41, spawn_foreign);
      bridge::isolate(42, [&] { group.run([&] { latch.open(); }); });
      spawn_foreign();
    });
  });
  arena.execute([&] {
    latch.wait(42);
    CHECK(foreign_runs == 0);
    group.wait();
  });
  CHECK(foreign_runs == 2);
}

TEST_CASE("a runner is taken back from beneath newer tasks, which do not run") {
  tbb::task_arena arena = workerless_arena();
  arena.execute([] {
    spawned_runner sent;
    bool newer_ran = false;
    tbb::task_group newer;
    newer.run([&] { newer_ran = true; });
    SUBCASE("as it is") {}
    SUBCASE("cancelled") { sent.runner.cancel(); }
    CHECK(sent.runner.recall());
    CHECK_FALSE(newer_ran);
    newer.wait();
    CHECK_FALSE(spawned_runner::served);
  });
  bridge::run_leftover_tasks(arena);  // for the hole that this leaves in the deque
}

TEST_CASE("a wait without isolation takes a runner, unless its group has been cancelled") {
  for (const bool cancelled : {false, true}) {
    workerless_arena().execute([&] {
      tbb::task_group older;
      older.run([] {});
      spawned_runner sent;
      if (cancelled) sent.runner.cancel();
      older.wait();
      CHECK(spawned_runner::served == !cancelled);
      CHECK(sent.runner.recall() == cancelled);
    });
  }
}

TEST_CASE("a flow graph's wait drops the isolation of the task that makes it") {
  workerless_arena().execute([] {
    isolated_context group;
    bridge::run_as_isolated_task(group, 42, [] {
      tbb::flow::graph graph;
      tbb::flow::function_node<int> node(graph, tbb::flow::unlimited, [](int /*input*/) {});
      node.try_put(0);
      const spawned_runner sent;
      graph.wait_for_all();
      CHECK(spawned_runner::served);
    });
  });
}

}  // namespace assumptions
