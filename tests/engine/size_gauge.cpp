#include "sched/size_gauge.hpp"

#include <doctest/doctest.h>

#include <initializer_list>

namespace size_gauge_tests {

using namespace std::chrono_literals;
using namespace taskscope::detail;

void add_rounds(size_gauge& gauge, int rounds, std::initializer_list<nanoseconds> sizes) {
  for (int round = 0; round != rounds; ++round) {
    for (const nanoseconds size : sizes) gauge.add(size);
  }
}

bool is_about(nanoseconds found, nanoseconds expected) {
  return found > expected * 0.95 && found < expected * 1.05;
}

TEST_CASE("before any request has ended, one is large after a millisecond") {
  CHECK((size_gauge().bound() == 1ms));
}

TEST_CASE("alike requests are never large, whatever their size") {
  for (const nanoseconds size : {nanoseconds(100us), nanoseconds(10ms), nanoseconds(1h)}) {
    size_gauge gauge;
    gauge.add(size);
    CHECK(is_about(gauge.bound(), 2 * size));
    add_rounds(gauge, 500, {size * 3 / 4, size * 4 / 3});
    CHECK(is_about(gauge.bound(), 2 * size));
  }
}

TEST_CASE("a request too short to be worth interrupting is not large, even among empty ones") {
  size_gauge gauge;
  add_rounds(gauge, 500, {0ns, 1us});
  CHECK(is_about(gauge.bound(), 100us));
}

TEST_CASE("a rare huge request is large early on, and does not make the others so") {
  size_gauge gauge;
  for (int round = 0; round != 40; ++round) {
    add_rounds(gauge, 49, {200us});
    gauge.add(100ms);
    CHECK((gauge.bound() >= 400us && gauge.bound() < 1ms));
  }
}

TEST_CASE("the bound grows with the spread, up to eight times the geometric mean") {
  size_gauge moderate;
  add_rounds(moderate, 1000, {500us, 2ms});
  CHECK((moderate.bound() > 2200us && moderate.bound() < 4ms));

  size_gauge extreme;
  add_rounds(extreme, 1000, {100us, 1s});
  CHECK(is_about(extreme.bound(), 80ms));
}

TEST_CASE("the bound follows the recent requests, however many came before") {
  size_gauge gauge;
  add_rounds(gauge, 100'000, {100us});
  add_rounds(gauge, 2000, {10ms});
  CHECK(is_about(gauge.bound(), 20ms));
  add_rounds(gauge, 2000, {100us});
  CHECK(is_about(gauge.bound(), 200us));
}

}  // namespace size_gauge_tests
