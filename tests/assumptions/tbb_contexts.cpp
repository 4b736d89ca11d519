// How oneTBB's contexts bind, and pass on cancellation and the floating-point mode.

#include <doctest/doctest.h>
#include <oneapi/tbb/parallel_for.h>

#include <cfenv>

#include "tbb_settings.hpp"

namespace assumptions {

TEST_CASE("a group marks its parent at its first task, and reset() leaves the mark" *
          doctest::skip(!bridge::can_see_children())) {
  isolated_context parent;
  bridge::run_as_task(parent, [&] {
    tbb::task_group child;
    CHECK_FALSE(bridge::has_children(parent));
    child.run_and_wait([] {});
  });
  parent.reset();
  CHECK(bridge::has_children(parent));
}

TEST_CASE("cancellation reaches running descendants, in a context that has been reset too") {
  isolated_context parent;
  for (int life = 0; life != 2; ++life, parent.reset()) {
    bool reached = false;
    const auto grandchild = [&] {
      CHECK_FALSE(tbb::is_current_task_group_canceling());
      parent.cancel_group_execution();
      reached = tbb::is_current_task_group_canceling();
    };
    bridge::run_as_task(parent, [&] { in_new_group([&] { in_new_group(grandchild); }); });
    CHECK(reached);
  }
}

TEST_CASE("a group stays bound to the context in which it was first used") {
  isolated_context parent;
  tbb::task_group_context lasting;
  bridge::run_as_task(parent, [&] { tbb::task_group(lasting).run_and_wait([] {}); });
  parent.cancel_group_execution();
  CHECK(lasting.is_group_execution_cancelled());
}

TEST_CASE("an algorithm that starts under a cancelled context silently does nothing") {
  isolated_context parent;
  parent.cancel_group_execution();
  std::atomic<int> calls{0};
  bool returned = false;
  bridge::run_as_task(parent, [&] {
    tbb::parallel_for(0, 100, [&](int /*index*/) { ++calls; });
    returned = true;
  });
  CHECK(returned);
  CHECK(calls == 0);
}

TEST_CASE("cancellation passes neither into an isolated context nor up to a parent") {
  isolated_context outer;
  isolated_context inner;
  bridge::run_as_task(outer, [&] {
    in_new_group([] { tbb::task::current_context()->cancel_group_execution(); });
    CHECK_FALSE(outer.is_group_execution_cancelled());
    bridge::run_as_task(inner, [&] { outer.cancel_group_execution(); });
  });
  CHECK_FALSE(inner.is_group_execution_cancelled());
}

TEST_CASE("making a context or asking it does not make a thread a member of TBB, but cancel does") {
  on_new_thread([] {
    isolated_context group;
    CHECK_FALSE(group.is_group_execution_cancelled());
    CHECK_FALSE(engine::is_member_of_tbb());
    group.cancel_group_execution();
    CHECK(engine::is_member_of_tbb());
    engine::leave_tbb();
    CHECK_FALSE(engine::is_member_of_tbb());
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

TEST_CASE("a context gives the floating-point mode that it captured to its tasks and theirs") {
  isolated_context group;
  std::fesetround(FE_UPWARD);
  group.capture_fp_settings();
  std::fesetround(FE_TONEAREST);
  int mode = FE_TONEAREST;
  bridge::run_as_task(group, [&] { in_new_group([&] { mode = std::fegetround(); }); });
  CHECK(mode == FE_UPWARD);
  CHECK(std::fegetround() == FE_TONEAREST);
}

}  // namespace assumptions
