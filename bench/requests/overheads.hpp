#pragma once

// What a request costs that does nothing, and how soon an urgent one starts.

#include <cstddef>

#include "mixes.hpp"
#include "workload.hpp"

namespace requests {

/// For empty requests, through a service or else through task_arena::enqueue().
struct empty_times {
  seconds alone;     ///< The median from submit to done, of one at a time.
  seconds in_batch;  ///< For each of many that are submitted at once.
};
empty_times time_empty_requests(bool on_service, std::size_t count);

/// The median wait to start of `count` high requests, while low ones fill the cores.
seconds time_high_beside_low(const workload& work, std::size_t count);

}  // namespace requests
