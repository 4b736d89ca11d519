// How oneTBB's contexts bind, and pass on cancellation and the floating-point mode.

#include <doctest/doctest.h>
#include <oneapi/tbb/parallel_for.h>

#include <cfenv>

#include "tbb_settings.hpp"

namespace assumptions {

TEST_CASE("a context's flag is where the engine reads it, and renew() clears it") {
  bridge::isolated_context group;
  CHECK_FALSE(bridge::is_cancelled(group));
  group.cancel_group_execution();
  CHECK(bridge::is_cancelled(group));
  bridge::renew(group);
  CHECK_FALSE(group.is_group_execution_cancelled());
  bridge::cancel(group);
  CHECK(group.is_group_execution_cancelled());
}

TEST_CASE("a group marks its parent at its first task, and renew() clears the mark") {
  bridge::isolated_context parent;
  bridge::dispatch(parent, 0, [&] {
    tbb::task_group child;
    CHECK_FALSE(bridge::has_children(parent));
    child.run_and_wait([] {});
  });
  CHECK(bridge::has_children(parent));
  bridge::renew(parent);
  CHECK_FALSE(bridge::has_children(parent));
}

TEST_CASE("cancellation reaches running descendants, in a renewed context too") {
  bridge::locate_dispatchers();
  bridge::isolated_context parent;
  for (int life = 0; life != 2; ++life, bridge::renew(parent)) {
    bool reached = false;
    const auto grandchild = [&] {
      bridge::cancel(parent);
      reached = tbb::is_current_task_group_canceling();
    };
    bridge::dispatch(parent, 0, [&] { in_new_group([&] { in_new_group(grandchild); }); });
    CHECK(reached);
  }
}

TEST_CASE("an algorithm that starts under a cancelled context silently does nothing") {
  bridge::locate_dispatchers();
  bridge::isolated_context parent;
  bridge::cancel(parent);
  std::atomic<int> calls{0};
  bool returned = false;
  bridge::dispatch(parent, 0, [&] {
    tbb::parallel_for(0, 100, [&](int /*index*/) { ++calls; });
    returned = true;
  });
  CHECK(returned);
  CHECK(calls == 0);
}

TEST_CASE("cancellation passes neither into an isolated context nor up to a parent") {
  bridge::isolated_context outer;
  bridge::isolated_context inner;
  bridge::dispatch(outer, 0, [&] {
    in_new_group([] { tbb::task::current_context()->cancel_group_execution(); });
    CHECK_FALSE(bridge::is_cancelled(outer));
    bridge::dispatch(inner, 0, [&] { outer.cancel_group_execution(); });
  });
  CHECK_FALSE(bridge::is_cancelled(inner));
}

TEST_CASE("making a context does not make a thread a member of TBB, but oneTBB's cancel does") {
  bridge::locate_dispatchers();
  on_new_thread([] {
    bridge::isolated_context group;
    if (bridge::dispatchers.load().known) {
      bridge::cancel(group);
      bridge::renew(group);
    }
    CHECK_FALSE(is_member_of_tbb());
    group.cancel_group_execution();
    CHECK(is_member_of_tbb());
    bridge::leave_scheduler();
    CHECK_FALSE(is_member_of_tbb());
  });
  CHECK(on_worker([] { return true; }));  // leaving stopped nobody else
}

TEST_CASE("there is no current context outside tasks, nor in another arena's execute()") {
  on_new_thread([] {
    CHECK(tbb::task::current_context() == nullptr);
    in_new_group([] {
      CHECK(tbb::task::current_context() != nullptr);
      workerless_arena().execute([] { CHECK(tbb::task::current_context() == nullptr); });
    });
  });
}

TEST_CASE("one word of a context holds the floating-point mode of its tasks and their children") {
  bridge::isolated_context copy;
  std::fesetround(FE_UPWARD);
  bridge::isolated_context original;
  std::fesetround(FE_TONEAREST);
  bridge::copy_floating_point_mode(copy, &original);
  int mode = FE_TONEAREST;
  bridge::dispatch(copy, 0, [&] { in_new_group([&] { mode = std::fegetround(); }); });
  CHECK(mode == FE_UPWARD);
  CHECK(std::fegetround() == FE_TONEAREST);
}

}  // namespace assumptions
