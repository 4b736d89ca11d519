#pragma once

// Rows whose cost is the time that an operation takes when it is repeated in a loop.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "harness/row.hpp"

namespace bench {

using operation = std::function<void()>;

// Calls a loop of operations from some context, such as a TBB task. Entering it is not timed.
using setting = std::function<void(const operation& loop)>;

void directly(const operation& loop);
void in_tbb_task(const operation& loop);

struct contender {
  std::string name;
  operation run;  // adds its result to the tally
  setting around = directly;
  bool baseline = true;
};

// What one operation does, whichever side runs it.
struct work {
  std::size_t units = 1;
  std::string unit{};
  operation reference{};  // adds the right result to the tally; called once, and not timed
};

// An operation of `units` units that adds `result` to the tally.
work giving(std::uint64_t result, std::size_t units, std::string unit);

// `count` subtasks, of which the one at `index` contributes value_of(index).
work numbered_subtasks(std::size_t count);
constexpr std::uint64_t value_of(std::size_t index) { return index + 1; }
constexpr std::uint64_t sum_of_values(std::size_t count) { return count * (count + 1) / 2; }

void add_timed(catalog& rows, std::string name, target goal, const work& job,
               const std::vector<contender>& contenders);

}  // namespace bench
