#pragma once

#include <atomic>
#include <cstdint>
#include <taskscope/priority.hpp>
#include <vector>

#include "os/spin_lock.hpp"
#include "sched/turn_policy.hpp"
#include "tbb/runner.hpp"

namespace taskscope::detail {

class core_turns;

/// What decides a request's share of its service's cores. As a claim it is that for help.
struct request_share : core_claim {
  request_share(core_turns& of, priority urgency) noexcept
      : turns(of), standing(rank_of(urgency, false)) {}

  core_turns& turns;
  std::atomic<rank> standing;             // written under the lock of `turns`
  std::atomic<nanoseconds::rep> used{0};  // processor time, as far as its threads have told

  // Guarded by that lock.
  unsigned declared_waits = 0;
  bool is_queued = false;
  bool has_ended = false;

  // The steal points that may have work, in place of the runners that they have outside a service.
  spin_lock offers_lock;  // taken after the lock of `turns`
  std::vector<steal_request> offers;
};

}  // namespace taskscope::detail
