// A pre-forking server: it ends TBB's workers, as oneTBB asks, and then calls fork().

#include <doctest/doctest.h>
#include <oneapi/tbb/global_control.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <latch>
#include <thread>

#include "tree/thread_state.hpp"
#include "workload.hpp"

namespace hosts {
namespace {

void work_and_finalize() {
  REQUIRE(everything_works());
  tbb::task_scheduler_handle scheduler(tbb::attach{});
  tbb::finalize(scheduler);
}

bool everything_works_in_a_child() {
  const pid_t child = fork();
  if (child == 0) {
    alarm(100);  // so that a child that hangs does not outlive the test
    std::_Exit(everything_works() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

TEST_CASE("scopes work in a child process that lacks the parent's idle threads") {
  for (int round = 0; round < 5; ++round) {
    work_and_finalize();
    REQUIRE(everything_works_in_a_child());
  }
}

// The timer comes at a scope's deadline even if the scope has closed. A thread stands in for it.
TEST_CASE("scopes work in a child process that was forked during a visit of the timer") {
  work_and_finalize();
  std::latch visiting(1);
  std::latch forked(1);
  const std::jthread timer([&, &visited = taskscope::detail::this_thread()] {
    const taskscope::detail::thread_guard guard(visited);
    visiting.count_down();
    forked.wait();
  });
  visiting.wait();
  CHECK(everything_works_in_a_child());
  forked.count_down();
}

}  // namespace hosts
