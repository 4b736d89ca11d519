#pragma once

#include "os/hints.hpp"
#include "tbb/arenas.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

inline constexpr frame outside_any_task;

/// As thread_state::here(), but asking does not make this thread a member of TBB.
[[gnu::always_inline]] inline place current_place() noexcept {
  const thread_state* const self = current_thread;
  if (usually(self != nullptr) && usually(self->running != &self->root)) return self->here();
  return {&outside_any_task, is_member_of_tbb() ? tbb::task::current_context() : nullptr};
}

}  // namespace taskscope::detail
