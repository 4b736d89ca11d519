#include "harness/tally.hpp"

#include <deque>
#include <mutex>

namespace bench::tally {
namespace {

// Two lines, because processors fetch them in pairs.
struct alignas(128) padded_counter {
  counter sum{0};
};

std::mutex counters_mutex;
std::deque<padded_counter> counters;

}  // namespace

counter* new_counter() {
  const std::scoped_lock lock(counters_mutex);
  return &counters.emplace_back().sum;
}

std::uint64_t total() {
  const std::scoped_lock lock(counters_mutex);
  std::uint64_t sum = 0;
  for (const padded_counter& each : counters) sum += each.sum.load(std::memory_order_relaxed);
  return sum;
}

}  // namespace bench::tally
