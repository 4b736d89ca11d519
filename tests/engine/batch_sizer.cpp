#include "sched/batch_sizer.hpp"

#include <doctest/doctest.h>

#include <vector>

namespace batch_sizer_tests {

using namespace std::chrono_literals;
using namespace taskscope::detail;

// A thief on a machine where moving a batch costs 300 ns, and each subtask in it 40 ns more.
struct simulated_thief {
  void run(std::size_t count, nanoseconds body, nanoseconds lock_wait = {}) {
    const nanoseconds took = 300ns + static_cast<long>(count) * (body + 40ns) + lock_wait;
    sizer.note({count, sizer.time() + took, body + 30ns, time_lost_to_locks += lock_wait});
  }

  std::vector<std::size_t> batches(int rounds, nanoseconds body) {
    std::vector<std::size_t> sizes;
    while (std::ssize(sizes) != rounds) run(sizes.emplace_back(sizer.next_batch_size()), body);
    return sizes;
  }

  batch_sizer sizer{instant{}};
};

TEST_CASE("batches grow until they last 32 µs, or hold 256") {
  using sizes = std::vector<std::size_t>;
  CHECK(simulated_thief().batches(3, 100us) == sizes{1, 1, 1});
  CHECK(simulated_thief().batches(5, 1us) == sizes{1, 4, 16, 30, 30});
  CHECK(simulated_thief().batches(6, 10ns) == sizes{1, 4, 16, 64, 256, 256});
}

TEST_CASE("stealing pays for bodies of a microsecond, and never for empty ones") {
  simulated_thief thief;
  CHECK_FALSE(thief.sizer.has_paid());
  SUBCASE("a microsecond") {
    thief.run(1, 1us);
    CHECK(thief.sizer.has_paid());
  }
  SUBCASE("empty") {
    thief.batches(10, 0ns);
    CHECK_FALSE(thief.sizer.has_paid());
    CHECK_FALSE(thief.sizer.shows_promise());
  }
  SUBCASE("in between, only in batches") {
    thief.run(1, 300ns);
    CHECK_FALSE(thief.sizer.has_paid());
    CHECK(thief.sizer.shows_promise());
    thief.run(16, 300ns);
    CHECK(thief.sizer.has_paid());
  }
}

TEST_CASE("a long subtask counts though a short one was timed, but not for ever") {
  simulated_thief thief;
  thief.sizer.note(
      {.count = 4, .end = instant(10ms), .sample = 30ns, .lock_wait = time_lost_to_locks});
  thief.run(1, 0ns);
  CHECK(thief.sizer.has_paid());
  thief.batches(10, 0ns);
  CHECK_FALSE(thief.sizer.has_paid());
}

TEST_CASE("waiting for a lock drives a thief away") {
  simulated_thief thief;
  thief.run(4, 1us, 20us);
  CHECK_FALSE(thief.sizer.has_paid());
}

TEST_CASE("a thief starts with one subtask of a new kind, and with its share of a known one") {
  const int kind = 0;
  const int other_kind = 0;
  simulated_thief thief;
  CHECK(thief.sizer.begin(&kind, 20, {}) == 1);
  thief.run(1, 2us);
  const steal_history known = thief.sizer.history();
  CHECK(batch_sizer(instant{}).begin(&kind, 20, known) == 10);
  CHECK(batch_sizer(instant{}).begin(&kind, 1, known) == 1);
  CHECK(batch_sizer(instant{}).begin(&other_kind, 20, known) == 1);
}

}  // namespace batch_sizer_tests
