#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <deque>

#include "tree/thread_state.hpp"

namespace link_search_tests {

using namespace taskscope::detail;

struct listed_links {
  explicit listed_links(std::size_t count) {
    while (links.size() != count) {
      links.emplace_back(link_kind::listener).thread = &thread;
      thread.link(links.back());
    }
  }

  thread_state thread;
  const biased_guard guard{thread.lock, true};
  std::deque<tree_link> links;  // with the ids 1, 2, 3 and so on
};

TEST_CASE("a search finds each link that is listed and no other, whatever was sought before") {
  listed_links list(12);
  const auto has_ended = [](std::uint64_t id) { return id % 3 == 1 || id > 11; };
  for (tree_link& next : list.links) {
    if (has_ended(next.id)) list.thread.unlink(next);
  }
  for (std::uint64_t before = 1; before != 14; ++before) {
    for (std::uint64_t next = 1; next != 14; ++next) {
      for (const std::uint64_t id : {before, next}) {
        CHECK(list.thread.find(id) == (has_ended(id) ? nullptr : &list.links[id - 1]));
      }
    }
  }
}

TEST_CASE("searches for the newest links and the oldest keep the place of those in between") {
  listed_links list(1000);
  for (const std::uint64_t elsewhere : {995U, 1U}) {
    REQUIRE(list.thread.find(300) != nullptr);
    REQUIRE(list.thread.find(elsewhere) != nullptr);
    CHECK(list.thread.finger->id >= 300);
    CHECK(list.thread.finger->id <= 305);
  }
}

}  // namespace link_search_tests
