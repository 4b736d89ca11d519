#pragma once

/// @file
/// What a scope can be told when it is opened.

#include <oneapi/tbb/task_arena.h>

#include <chrono>
#include <cstddef>
#include <source_location>
#include <stop_token>
#include <string>
#include <taskscope/thread_factory.hpp>
#include <taskscope/time.hpp>

namespace taskscope {

/// A scope's settings, for designated initialisers. One left out costs nothing.
struct options {
  // The braces keep -Wmissing-field-initializers quiet for the members that a user leaves out.
  // NOLINTBEGIN(readability-redundant-member-init)

  /// Shown in messages, snapshots and logs.
  std::string name{};
  /// Cancels the scope this long after it was opened.
  any_duration timeout = std::chrono::nanoseconds::max();
  /// Cancels the scope at this time. The earliest of timeout, deadline and reserve holds.
  any_time_point deadline = std::chrono::steady_clock::time_point::max();
  /// Cancels the scope this long before the deadline that it inherits, if there is one.
  any_duration reserve = std::chrono::nanoseconds::zero();
  /// Cancels the scope when stopped; join() then throws cancelled_error.
  std::stop_token stop{};
  /// The only arena in which subtasks run; the scope keeps it alive. Null: the owner's arena.
  tbb::task_arena* arena = nullptr;
  /// Gives each subtask a thread of its own. Together with arena it is std::invalid_argument.
  thread_factory threads{};
  /// The most subtasks begun and unfinished, blocked ones included. 0: no limit.
  std::size_t max_concurrency = 0;
  /// The most subtasks forked and unfinished; there the owner's fork() works or waits. 0: no limit.
  std::size_t max_pending = 0;
  /// Lets subtasks, their descendants and TBB tasks that the owner waits for fork as well.
  bool any_task_may_fork = false;

  // NOLINTEND(readability-redundant-member-init)
};

/// What messages call a scope that has no name. A function that opens a scope for its caller
/// passes one on; other code never needs to.
struct call_site {
  /// @param where The call that opened the scope; empty if unknown.
  /// @param function The function that opened it for its caller, as a string literal, or null.
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr call_site(std::source_location where, const char* function = nullptr) noexcept
      : location(where), form(function) {}

  std::source_location location;  ///< The call that opened the scope.
  const char* form;               ///< The function that opened it for its caller, or null.
};

}  // namespace taskscope
