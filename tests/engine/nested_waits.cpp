// A portable build cannot tell that a thread is in a nested wait.

#include <doctest/doctest.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <taskscope/taskscope.hpp>

#include "platform/tbb_bridge.hpp"
#include "support/waiting.hpp"

namespace nested_wait_tests {

using namespace support;

TEST_CASE("a worker that idles in a nested wait keeps helping a busy owner") {
  taskscope::detail::bridge::locate_dispatchers();
  if (thread_limit() == 1 || !taskscope::detail::bridge::dispatchers.load().known) return;
  tbb::task_arena(2, 1, tbb::task_arena::priority::high).execute([] {
    tbb::task_group outer;
    tbb::task_group inner;
    tbb::task_handle unfinished = inner.defer([] {});
    gate waiting;
    outer.run([&] {
      waiting.arrive();
      inner.wait();
    });
    waiting.hold();

    gate all_ran(5);
    auto scope = taskscope::open();
    for (int count = 0; count != 5; ++count) {
      scope.fork([&] {
        give_others_a_chance();  // longer than a time slice
        all_ran.arrive();
      });
    }
    all_ran.hold();
    CHECK(all_ran.is_open());
    scope.join();
    unfinished = {};
    outer.wait();
  });
}

}  // namespace nested_wait_tests
