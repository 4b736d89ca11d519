// One scope of empty subtasks: what a fork costs, at each width.

#include "rows/families.hpp"
#include "rows/ways.hpp"

namespace bench {

void add_empty_rows(catalog& rows) {
  const auto add = [&](std::size_t count, target goal, const char* where, const setting& around) {
    add_on_each_library(
        rows, "empty: " + spelled(count) + " subtasks" + where, goal, numbered_subtasks(count),
        [count]<class Way>(Way) { Way::each(count, count_in); }, around);
  };
  for (const auto& [count, ratio] : {std::pair{2U, 1.5}, {8U, 2.5}, {64U, 4}}) {
    add(count, {ratio}, "", directly);
    add(count, {ratio}, " from a TBB task", in_tbb_task);
  }
  for (const std::size_t count : {std::size_t{640}, rows.large(100'000), rows.large(1'000'000)}) {
    add(count, {4}, "", directly);
  }
  add(rows.large(100'000), {4}, " from a TBB task", in_tbb_task);
}

}  // namespace bench
