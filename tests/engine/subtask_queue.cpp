#include "task/subtask_queue.hpp"

#include <doctest/doctest.h>

#include <deque>
#include <vector>

namespace subtask_queue_tests {

using namespace taskscope::detail;

TEST_CASE("every sequence of eight pushes and pops leaves the queue as it does a deque") {
  constexpr unsigned steps = 8;
  constexpr unsigned sequences = 6561;  // 3 to the 8th
  const subtask_ops nothing{};
  std::deque<subtask_record> records;
  std::vector<subtask_record*> unqueued;
  while (records.size() != steps)
    unqueued.push_back(&records.emplace_back(nothing, std::uint8_t{0}));

  bool agrees = true;
  for (unsigned sequence = 0; sequence != sequences; ++sequence) {
    subtask_queue queue;
    std::deque<subtask_record*> expected;
    // Records come back with the links of their last stay.
    const auto pop = [&] {
      agrees = agrees && queue.size() == expected.size() && &queue.pop_front() == expected.front();
      unqueued.push_back(expected.front());
      expected.pop_front();
    };
    for (unsigned step = 0, digits = sequence; step != steps; ++step, digits /= 3) {
      if (digits % 3 == 0) {
        if (!expected.empty()) pop();
        continue;
      }
      if (digits % 3 == 1) {
        queue.push_back(*expected.emplace_back(unqueued.back()));
      } else {
        queue.push_front(*expected.emplace_front(unqueued.back()));
      }
      unqueued.pop_back();
    }
    while (!expected.empty()) pop();
    agrees = agrees && queue.empty();
  }
  CHECK(agrees);
}

TEST_CASE("a queue splits at every place into two that keep their order, and can grow again") {
  constexpr std::size_t size = 5;
  const subtask_ops nothing{};
  std::deque<subtask_record> records;
  while (records.size() != size + 1) records.emplace_back(nothing, std::uint8_t{0});
  for (std::size_t count = 1; count <= size; ++count) {
    subtask_queue front;
    for (std::size_t index = 0; index != size; ++index) front.push_back(records[index]);
    subtask_queue back = front.split_back(count);
    REQUIRE(back.size() == count);
    REQUIRE(front.size() == size - count);
    front.push_back(records[size]);
    for (std::size_t index = 0; index != size; ++index) {
      CHECK(&(index < size - count ? front : back).pop_front() == &records[index]);
    }
    CHECK(&front.pop_front() == &records[size]);
  }
}

}  // namespace subtask_queue_tests
