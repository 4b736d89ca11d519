#pragma once

// A thread that may not run some work can still be handed its request, by a TBB wait that has no
// isolation. It leaves the request in the arena's shared queue, for another thread.

#include <algorithm>
#include <cstdint>

#include "os/hints.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// Whether the code beneath this thread's wait may hold a lock that the work needs. That goes for a
/// scope's work on top of its owner, and for all work on top of a subtask, a hook or a request,
/// which gets there through task_arena::execute() or a flow graph.
[[nodiscard]] bool must_decline(const thread_state& self, const steal_point& point) noexcept;

/// For a thread that has declined a request from the shared queue, and put it back. oneTBB looks
/// there before it steals, so the thread would get nothing else. This leaves the request to others
/// for a moment, and then steals in its wait's place.
void stand_back() noexcept;

/// Only a thread's outermost TBB loop takes enqueued tasks as a rule, and oneTBB does not tell
/// which that is. But it is the one that is least deep in the stack. One of these serves one kind
/// of task on one thread, and may be wrong until it has been called from that loop.
class outermost_loop {
 public:
  [[nodiscard, gnu::always_inline]] bool is_here() noexcept {
    constexpr std::uintptr_t slack = 256;  // a nested loop needs more stack than this
    const std::uintptr_t here = stack_position();
    highest_ = std::max(highest_, here);
    return here + slack >= highest_;
  }

 private:
  std::uintptr_t highest_ = 0;
};

}  // namespace taskscope::detail
