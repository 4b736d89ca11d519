// Which tasks a thread takes while it waits in oneTBB.

#include <doctest/doctest.h>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>

#include <memory>

#include "tbb_settings.hpp"

namespace assumptions {
namespace {

// A runner whose errand is to destroy it, with its context, as a scope that ends meanwhile does.
struct sent_runner {
  static void send(std::unique_ptr<sent_runner>& holder, tbb::task_arena* arena = nullptr) {
    holder = std::make_unique<sent_runner>();
    bridge::errand job{};
    job.thread = &holder;
    job.work = [](const bridge::errand& self) noexcept {
      static_cast<std::unique_ptr<sent_runner>*>(self.thread)->reset();
    };
    holder->runner.prepare(job);
    holder->runner.spawn(arena);
  }

  bridge::isolated_context group;
  bridge::runner runner{group};
};

}  // namespace

TEST_CASE("dispatch() runs its body here, under the context, even if that is cancelled") {
  bridge::isolated_context group;
  group.cancel_group_execution();
  for (const bridge::tag isolation : {0U, 42U}) {
    std::thread::id thread;
    bridge::dispatch(group, isolation, [&] {
      thread = std::this_thread::get_id();
      CHECK(tbb::task::current_context() == &group);
    });
    CHECK(thread == std::this_thread::get_id());
  }
}

TEST_CASE("a wait under a tag takes the tasks of another thread with that tag, and no others") {
  tbb::task_arena arena = workerless_arena();
  bridge::isolated_context parent;
  tbb::task_group group;
  bridge::latch latch;
  latch.close();
  std::atomic<int> foreign_runs{0};
  auto spawn_foreign = [&] { group.run([&] { ++foreign_runs; }); };
  on_new_thread([&] {
    arena.execute([&] {
      bridge::dispatch(parent, 41, spawn_foreign);
      bridge::dispatch(parent, 42, [&] { group.run([&] { latch.open(); }); });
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
  workerless_arena().execute([] {
    std::unique_ptr<sent_runner> sent;
    sent_runner::send(sent);
    bool newer_ran = false;
    tbb::task_group newer;
    newer.run([&] { newer_ran = true; });
    sent->group.cancel_group_execution();
    CHECK(sent->runner.is_queued());
    sent->runner.take_back();
    CHECK_FALSE(newer_ran);
    newer.wait();
    REQUIRE(sent != nullptr);
    CHECK_FALSE(sent->runner.is_queued());
    CHECK(bridge::is_cancelled(sent->group));
  });
}

TEST_CASE("a runner that an outsider submits to an arena is taken back in that arena") {
  tbb::task_arena arena = workerless_arena();
  arena.initialize();
  std::unique_ptr<sent_runner> sent;
  sent_runner::send(sent, &arena);
  CHECK(sent->runner.is_queued());
  arena.execute([&] { sent->runner.take_back(); });
  REQUIRE(sent != nullptr);
  CHECK_FALSE(sent->runner.is_queued());
}

TEST_CASE("a wait without isolation takes a runner, which may be destroyed as it runs") {
  workerless_arena().execute([] {
    tbb::task_group older;
    older.run([] {});
    std::unique_ptr<sent_runner> sent;
    sent_runner::send(sent);
    older.wait();
    CHECK(sent == nullptr);
  });
}

TEST_CASE("a flow graph's wait drops the isolation of the task that makes it") {
  workerless_arena().execute([] {
    bridge::isolated_context group;
    bridge::dispatch(group, 42, [] {
      tbb::flow::graph graph;
      tbb::flow::function_node<int> node(graph, tbb::flow::unlimited, [](int /*input*/) {});
      node.try_put(0);
      std::unique_ptr<sent_runner> sent;
      sent_runner::send(sent);
      graph.wait_for_all();
      CHECK(sent == nullptr);
    });
  });
}

TEST_CASE("enqueue() starts a worker even where none is allowed") {
  const tbb::global_control none(tbb::global_control::max_allowed_parallelism, 1);
  CHECK_FALSE(bridge::can_enqueue());
  CHECK(on_worker([] { return true; }));
}

}  // namespace assumptions
