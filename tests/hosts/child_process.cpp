// A pre-forking server: it ends TBB's workers, as oneTBB asks, and then calls fork().

#include <doctest/doctest.h>
#include <oneapi/tbb/global_control.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "workload.hpp"

namespace hosts {

TEST_CASE("scopes work in a child process that lacks the parent's idle threads") {
  for (int round = 0; round < 5; ++round) {
    REQUIRE(everything_works());
    tbb::task_scheduler_handle scheduler(tbb::attach{});
    tbb::finalize(scheduler);

    const pid_t child = fork();
    if (child == 0) {
      alarm(100);  // so that a child that hangs does not outlive the test
      std::_Exit(everything_works() ? 0 : 1);
    }
    int status = -1;
    REQUIRE(child > 0);
    REQUIRE(waitpid(child, &status, 0) == child);
    REQUIRE(status == 0);
  }
}

}  // namespace hosts
