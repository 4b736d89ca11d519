#pragma once

// Open-loop load: requests arrive on schedule whether or not earlier ones have been answered.

#include <optional>
#include <vector>

#include "mixes.hpp"
#include "servers.hpp"
#include "workload.hpp"

namespace requests {

struct run_result {
  /// From each submit to its answer; nothing if none came within the budget.
  std::vector<std::optional<seconds>> latencies;
  seconds length{};  ///< Until the last answer.
};

/// @throws std::logic_error if an answer is wrong.
run_result run_load(const workload& work, shape code, const std::vector<request>& schedule,
                    side which, std::optional<seconds> budget = std::nullopt);

}  // namespace requests
