#pragma once

/// @file
/// A block of code under a budget.

#include <concepts>
#include <source_location>
#include <taskscope/call_as_task.hpp>
#include <taskscope/options.hpp>
#include <utility>

namespace taskscope {

/// Calls `fn` on this thread, as a task with the given name, deadline and stop token, which all
/// scopes opened inside it inherit. `fn` still owns its caller's scopes. Its exceptions pass
/// unchanged, unless it was cancelled.
/// @throws timeout_error if its own deadline passed, whatever `fn` returned.
/// @throws cancelled_error if it was cancelled in any other way.
/// @throws std::invalid_argument for an option that only concerns subtasks.
template <std::invocable F>
auto within(options settings, F&& fn,
            std::source_location where = std::source_location::current()) {
  return call_as_task(std::move(settings), std::forward<F>(fn), {where, "ts::within"});
}

/// As within(), with nothing but what it inherits.
template <std::invocable F>
auto within(F&& fn, std::source_location where = std::source_location::current()) {
  return taskscope::within(options{}, std::forward<F>(fn), where);
}

}  // namespace taskscope
