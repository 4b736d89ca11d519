#pragma once

// A host may move virtual cores near each other or far apart while a benchmark runs. That changes
// the cost of sharing a cache line several times over, and with it most ratios.

#include <chrono>

namespace bench {

// The time in which a cache line goes from this process's first core to its second, and back.
// Throws std::runtime_error if it has only one.
std::chrono::nanoseconds round_trip_between_cores();

}  // namespace bench
