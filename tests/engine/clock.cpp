#include "os/clock.hpp"

#include <doctest/doctest.h>

namespace clock_tests {

using namespace std::chrono_literals;
using namespace taskscope::detail;

TEST_CASE("adding to an instant saturates at both ends") {
  CHECK(saturating_add(instant(5ns), -2ns) == instant(3ns));
  CHECK(saturating_add(instant(1ns), nanoseconds::max()) == never);
  CHECK(saturating_add(instant(-1ns), nanoseconds::min()) == instant::min());
}

TEST_CASE("a time has passed at once, though the coarse clock has not got there") {
  CHECK(has_passed(now()));
  CHECK(has_passed(instant::min()));
  CHECK_FALSE(has_passed(now() + 1h));
  CHECK_FALSE(has_passed(never));
}

TEST_CASE("a time never passes early") {
  const instant due = now() + 2ms;
  while (!has_passed(due)) {
  }
  CHECK(now() >= due);
}

}  // namespace clock_tests
