#pragma once

/// @file
/// A plain call that has a name, a deadline and a stop token of its own.

#include <concepts>
#include <source_location>
#include <taskscope/detail/function_ref.hpp>
#include <taskscope/options.hpp>
#include <utility>

namespace taskscope {

namespace detail {
void run_in_region(options& settings, call_site site, function_ref fn);
}

/// Calls `fn` on this thread as a task with the name, deadline and stop token in `settings`, which
/// all scopes opened inside it inherit. This is the piece that within() is made of.
/// @throws timeout_error if its own deadline passed, whatever `fn` returned.
/// @throws cancelled_error if it was cancelled in any other way.
/// @throws std::invalid_argument for a setting that only concerns subtasks.
template <std::invocable F>
auto call_as_task(options settings, F&& fn, call_site site = std::source_location::current()) {
  return detail::call_through(
      site.form != nullptr ? site.form : "call_as_task()",
      [&](detail::function_ref body) { detail::run_in_region(settings, site, body); },
      std::forward<F>(fn));
}

}  // namespace taskscope
