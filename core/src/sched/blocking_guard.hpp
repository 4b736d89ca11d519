#pragma once

#include "sched/spare_demand.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// Counts this thread as blocked, for as long as it lives, in each tree of scopes that it is
/// working for. Those may then start spare threads.
class blocking_guard {
 public:
  blocking_guard(thread_state& self, wait_kind kind) noexcept;
  blocking_guard(const blocking_guard&) = delete;
  ~blocking_guard();

 private:
  thread_state& self_;
  wait_kind kind_;
};

/// Does the same for a root scope that has just been opened inside blocking().
void count_as_blocked(scope_node& root) noexcept;

}  // namespace taskscope::detail
