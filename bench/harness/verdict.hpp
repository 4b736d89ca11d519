#pragma once

// From a row's samples to its line in the table.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/row.hpp"

namespace bench {

using samples = std::vector<double>;  // one side's cost in each round

struct verdict {
  std::vector<double> best;     // for each side
  std::optional<double> ratio;  // absent if the row has no baseline
  std::optional<bool> met;      // absent if it has no target
  std::string line;             // in Markdown, under table_header
};

inline constexpr std::string_view table_header =
    "| row | threads | taskscope | baseline | ratio | spread | target | met | ratio to peers |\n"
    "|---|--:|--:|--:|--:|--:|--:|---|---|";

verdict judge(const row& measured, int threads, const std::vector<samples>& sides);

// The value that this fraction of the others lie below. There must be one at least.
double quantile(samples values, double fraction);

}  // namespace bench
