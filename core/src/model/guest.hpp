#pragma once

#include <atomic>
#include <exception>

#include "model/lane.hpp"
#include "scheduling/station.hpp"

namespace taskscope::detail {

/// A lane for a scope on a thread that is not draining the scope's own. It lives on the stack.
struct guest : lane {
  /// `from` is the lineage of the work that it takes on.
  guest(lane_kind role, thread_state& here, scope_node& of, const lineage& from) noexcept;

  /// Enters the scope's guests, and then this thread's list, unless it has done so.
  void attach() noexcept;

  /// The first half of attach(), for a caller that holds the lock of the scope's thread anyway.
  void enlist() noexcept;

  /// Leaves both. A helper also gives up its hold on the scope, which may then be gone.
  void detach() noexcept;

  lineage own_lineage;
  station own_station;

  // Guarded by the lock of the scope's thread.
  guest* previous = nullptr;
  guest* next = nullptr;
  std::atomic<unsigned> pins{0};  // walks that have let go of that lock to visit this guest

  bool enlisted = false;
  bool attached = false;

  // Set on a thread that may end a subtask but not run it, because each gets a thread of its own.
  // If the error is not null, starting that thread failed.
  const std::exception_ptr* refusal = nullptr;
};

}  // namespace taskscope::detail
