#pragma once

/// @file
/// What a running task can ask about itself, and how it waits.

#include <chrono>
#include <concepts>
#include <optional>
#include <stop_token>
#include <string>
#include <taskscope/detail/function_ref.hpp>
#include <taskscope/time.hpp>
#include <utility>

namespace taskscope {

/// The subtask, or other task, that makes the call. Outside any scope it is never cancelled and has
/// no deadline. In a plain TBB task, such as a parallel_for body, it follows that task's group.
namespace this_task {

/// Whether the task has been cancelled, or its deadline has passed. Cheap enough for an inner loop.
[[nodiscard]] bool is_cancelled() noexcept;

/// Throws cancelled_error if is_cancelled().
void throw_if_cancelled();

/// A token that is stopped when the task is cancelled. Its callbacks run on the cancelling thread,
/// or at a deadline on a pool thread, and may not fork, join or close. In a plain TBB task, and
/// outside any scope, the token is never stopped.
[[nodiscard]] std::stop_token stop_token();

/// The earliest deadline of the scopes around the task.
[[nodiscard]] std::optional<std::chrono::steady_clock::time_point> deadline() noexcept;

/// Sleeps, while a spare thread stands in. Throws cancelled_error as soon as the task is cancelled.
/// A spare thread's current_thread_index() may be that of another running subtask.
void sleep_until(any_time_point time);

/// As sleep_until(), for a duration.
inline void sleep_for(any_duration duration) { sleep_until(any_time_point::from_now(duration)); }

/// Lets the request that this task is part of give way, if its service has better use for the
/// core. Call it now and then in a long serial loop; it costs a few nanoseconds. Then it throws
/// cancelled_error if is_cancelled(), which is all that it does outside a service.
void yield();

/// The names of the scopes around the task, outermost first, joined by '/'. Empty outside any.
/// In a hook it ends with the hook's scope.
[[nodiscard]] std::string scope_path();

}  // namespace this_task

namespace detail {
void run_blocking(function_ref fn);
void run_shielded(function_ref fn);
}  // namespace detail

/// Calls `fn` here, and returns its result. Meanwhile a spare thread runs the unstarted subtasks of
/// the scopes around this task and of those it has open. Wrap any call that waits in it.
/// A spare thread's current_thread_index() may be that of another running subtask.
template <std::invocable F>
auto blocking(F&& fn) {
  return detail::call_through("blocking()", detail::run_blocking, std::forward<F>(fn));
}

/// Calls `fn` here, out of reach of enclosing cancellation and deadlines, and returns its result.
/// TBB algorithms inside it run to their end, even inside interruptible().
/// @throws structure_error if `fn` leaves a scope open.
template <std::invocable F>
auto shielded(F&& fn) {
  return detail::call_through("shielded()", detail::run_shielded, std::forward<F>(fn));
}

}  // namespace taskscope
