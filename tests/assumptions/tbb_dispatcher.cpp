// The engine reads and writes oneTBB's record of the running task, which no header declares.

#include <doctest/doctest.h>
#include <oneapi/tbb/version.h>

#include "tbb_settings.hpp"

namespace assumptions {
namespace {

bool is_recognised() {
  bridge::locate_dispatchers();
  return bridge::dispatchers.load().known;
}

// The tests of its fields are for builds that use it.
doctest::skip unless_used() {
  return doctest::skip(taskscope::detail::portable || TBB_INTERFACE_VERSION > 12190);
}

}  // namespace

TEST_CASE("the dispatcher is recognised from oneTBB 2021.8 to 2023.1, except in a portable build") {
  CHECK(is_recognised() == !unless_used().data);
}

TEST_CASE("a thread has a dispatcher from its first use of oneTBB until it leaves" *
          unless_used()) {
  REQUIRE(is_recognised());
  on_new_thread([] {
    CHECK(bridge::find_dispatcher() == nullptr);
    CHECK(tbb::task::current_context() == nullptr);
    const bridge::dispatcher* const mine = bridge::find_dispatcher();
    REQUIRE(mine != nullptr);
    CHECK(mine->self == mine);
    CHECK(mine->loop == nullptr);
    CHECK(mine->isolation == 0);
    CHECK(mine->depth.outermost);
    CHECK(mine->depth.takes_enqueued);
    bridge::leave_scheduler();
    CHECK(bridge::find_dispatcher() == nullptr);
  });
}

TEST_CASE("a worker's dispatcher is found in the same way" * unless_used()) {
  REQUIRE(is_recognised());
  CHECK(on_worker([] {
    const bridge::dispatcher* const mine = bridge::find_dispatcher();
    return mine != nullptr && mine->self == mine && !mine->depth.outermost &&
           mine->group == tbb::task::current_context();
  }));
}

TEST_CASE("a task's dispatcher holds its group, tag and loop, until it ends" * unless_used()) {
  REQUIRE(is_recognised());
  bridge::isolated_context group;
  bridge::dispatch(group, 42, [&] {
    const bridge::dispatcher& mine = *bridge::find_dispatcher();
    const void* const loop = mine.loop;
    in_new_group([&] {
      CHECK(mine.group != &group);
      CHECK(mine.loop != loop);
    });
    CHECK(mine.group == &group);
    CHECK(mine.isolation == 42);
    CHECK(mine.loop == loop);
    CHECK(loop != nullptr);
    CHECK_FALSE(mine.depth.outermost);
    CHECK_FALSE(mine.depth.takes_enqueued);
  });
}

TEST_CASE("a dispatcher loses its thread only while that is in another arena" * unless_used()) {
  REQUIRE(is_recognised());
  tbb::task_arena home = workerless_arena();
  tbb::task_arena other = workerless_arena();
  bridge::isolated_context group;
  home.execute([&] {
    bridge::dispatch(group, 42, [&] {
      const bridge::dispatcher* const mine = bridge::find_dispatcher();
      const void* const loop = mine->loop;
      other.execute([&] {
        CHECK(mine->thread == nullptr);
        CHECK(bridge::find_dispatcher() != mine);
      });
      home.execute([&] {
        CHECK(mine->thread != nullptr);
        CHECK(mine->group != &group);
        CHECK(mine->loop == loop);
        CHECK(mine->isolation == 0);
      });
      CHECK(mine->group == &group);
      CHECK(mine->isolation == 42);
    });
  });
}

TEST_CASE("writing the dispatcher is as good as entering a task" * unless_used()) {
  REQUIRE(is_recognised());
  workerless_arena().execute([] {
    bridge::isolated_context group;
    tbb::task_group inside;
    tbb::task_group outside;
    bool foreign_task_ran = false;
    bridge::dispatcher& mine = *bridge::find_dispatcher();
    const bridge::dispatcher before = mine;
    bridge::dispatcher entered = before;
    entered.group = &group;
    entered.isolation = 42;
    entered.depth = {};
    const auto become = [&](const bridge::dispatcher& state) {
      mine.group = state.group;
      mine.isolation = state.isolation;
      mine.depth = state.depth;
    };

    become(entered);
    CHECK(tbb::task::current_context() == &group);
    inside.run([] {});
    CHECK(bridge::has_children(group));
    become(before);
    outside.run([&] { foreign_task_ran = true; });  // newer, so a wait would take it first
    become(entered);
    inside.wait();
    become(before);
    CHECK_FALSE(foreign_task_ran);
    outside.wait();
  });
}

}  // namespace assumptions
