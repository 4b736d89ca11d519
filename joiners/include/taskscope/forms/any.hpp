#pragma once

/// @file
/// Several calls at once, one needed.

#include <source_location>
#include <taskscope/joiners/any_successful.hpp>
#include <taskscope/parts/form.hpp>
#include <taskscope/scope.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

/// Calls the functions in parallel, in a scope with these options. Returns the first success, as
/// their common type, and cancels the rest. If all fail, it throws the first exception as it is.
template <storable_callable... F>
  requires(sizeof...(F) > 0)
auto any(options settings, F&&... fns) {
  auto race = open(any_successful<std::common_type_t<parts::result_of<F>...>>{},
                   std::move(settings), {std::source_location{}, "ts::any"});
  (race.fork(std::forward<F>(fns)), ...);
  return race.join_or_throw_cause();
}

/// As any(), with default options.
template <parts::not_options... F>
  requires(sizeof...(F) > 0)
auto any(F&&... fns) {
  return taskscope::any(options{}, std::forward<F>(fns)...);
}

}  // namespace taskscope
