#pragma once

// Open-loop load: requests arrive on schedule whether or not earlier ones have been answered, and
// latency counts from the scheduled arrival, so queueing is in it.

#include <cstdint>
#include <optional>
#include <vector>

#include "handlers.hpp"

namespace requests {

/// How requests reach the handler.
enum class dispatch : std::uint8_t {
  request_threads,  ///< Plain threads take them in order, and share TBB's workers.
  arena_tasks,      ///< Each is enqueued in one arena with a worker for each core.
};

/// Four for each core.
int request_thread_count();

struct run_result {
  /// For each request; nothing if it got no answer within the budget.
  std::vector<std::optional<seconds>> latencies;
  std::vector<seconds> waits;  // from each arrival until its handler was called
  seconds length;
};

/// @throws std::logic_error if an answer is wrong.
run_result run_load(const workload& work, const std::vector<request>& schedule, dispatch model,
                    handler handle, std::optional<seconds> budget = std::nullopt);

}  // namespace requests
