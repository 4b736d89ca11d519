#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "model/thread_state.hpp"

namespace lane_search_tests {

using namespace taskscope::detail;

struct listed_lanes {
  explicit listed_lanes(std::size_t count) : lanes(count) {
    for (lane& next : lanes) thread.link(next);
  }

  thread_state thread;
  std::vector<lane> lanes;  // with the ids 1, 2, 3 and so on
};

TEST_CASE("a search finds each lane that is listed and no other, whatever was sought before") {
  listed_lanes list(12);
  const auto has_ended = [](std::uint64_t id) { return id % 3 == 1 || id > 11; };
  for (lane& next : list.lanes) {
    if (has_ended(next.id)) list.thread.unlink(next);
  }
  for (std::uint64_t before = 1; before != 14; ++before) {
    for (std::uint64_t next = 1; next != 14; ++next) {
      for (const std::uint64_t id : {before, next}) {
        CHECK(list.thread.find(id) == (has_ended(id) ? nullptr : &list.lanes[id - 1]));
      }
    }
  }
}

TEST_CASE("searches for the newest lanes and the oldest keep the place of those in between") {
  listed_lanes list(1000);
  for (const std::uint64_t elsewhere : {995U, 1U}) {
    REQUIRE(list.thread.find(300) != nullptr);
    REQUIRE(list.thread.find(elsewhere) != nullptr);
    CHECK(list.thread.finger->id >= 300);
    CHECK(list.thread.finger->id <= 305);
  }
}

}  // namespace lane_search_tests
