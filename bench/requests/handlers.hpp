#pragma once

// One handler, written three ways. Each forks a task for each shard and gathers the hits.

#include <chrono>
#include <optional>
#include <vector>

#include "workload.hpp"

namespace requests {

using time_point = std::chrono::steady_clock::time_point;

constexpr time_point no_deadline = time_point::max();

/// Hits by shard; nothing if the handler gave up at the deadline.
using response = std::optional<std::vector<text_search::hits>>;

using handler = response (*)(const workload&, const request&, time_point deadline);

/// A task_group as it comes, which knows no deadline.
response on_plain_group(const workload& work, const request& asked, time_point deadline);

/// A task_group with isolation, and a deadline that its tasks check and cancel the group at.
response on_tuned_group(const workload& work, const request& asked, time_point deadline);

response on_scope(const workload& work, const request& asked, time_point deadline);

}  // namespace requests
