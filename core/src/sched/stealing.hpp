#pragma once

// Running a stolen batch, and more after it, as a helper of its scope.

#include <cstdint>

#include "sched/batch_sizer.hpp"
#include "sched/stolen_batch.hpp"
#include "tree/guest.hpp"

namespace taskscope::detail {

/// How long a helper keeps coming back to the scope's own queue.
enum class stay : std::uint8_t {
  not_at_all,
  while_it_pays,
  while_there_is_work,
};

/// Attaches the helper, and runs the batch and more as `policy` says. If there is an `until` it
/// takes none after that, nor once its service has better use for the core.
void work_as(helper& here, stolen_batch work, stay policy, batch_sizer& sizer,
             instant until = never) noexcept;

/// Leaves the tree and gives up the batch's hold, after which the scope may be gone.
void leave(helper& here) noexcept;

/// Both. Returns whether the work was worth moving to this thread.
bool help_with(helper& here, const stolen_batch& work, stay policy) noexcept;

inline bool help_with(thread_state& self, const stolen_batch& work, stay policy) noexcept {
  helper here(self, *work.scope);
  return help_with(here, work, policy);
}

}  // namespace taskscope::detail
