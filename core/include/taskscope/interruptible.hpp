#pragma once

/// @file
/// Lets a cancellation stop TBB algorithms.

#include <concepts>
#include <taskscope/detail/function_ref.hpp>
#include <utility>

namespace taskscope {

namespace detail {
void run_interruptible(function_ref fn);
}

/// Calls `fn` here, under a tbb::task_group_context that is cancelled with the calling task, and
/// returns its result. TBB algorithms in `fn` then stop as they would in a cancelled task_group,
/// so use it only around code that is written for that: libstdc++'s parallel sort, for one, is not.
/// Subtasks of scopes that `fn` opens run their algorithms to the end again.
/// @throws cancelled_error if the task is cancelled when `fn` returns, whose result may be partial.
/// @throws structure_error if `fn` leaves a scope open.
template <std::invocable F>
auto interruptible(F&& fn) {
  return detail::call_through("interruptible()", detail::run_interruptible, std::forward<F>(fn));
}

}  // namespace taskscope
