#pragma once

/// @file
/// Several calls at once, all needed.

#include <source_location>
#include <taskscope/open.hpp>
#include <taskscope/parts/form.hpp>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

namespace taskscope {

namespace parts {

inline constexpr call_site all_site{std::source_location{}, "ts::all"};

template <subtask_result T>
auto value_or_monostate(subtask<T>& handle) {
  if constexpr (std::is_void_v<T>) {
    return std::monostate{};
  } else {
    return std::move(handle).get();
  }
}

template <storable_callable... F>
auto all_in(scope<>&& calls, F&&... fns) {
  // The braces make the forks happen from left to right.
  std::tuple<decltype(calls.fork(std::forward<F>(fns)))...> handles{
      calls.fork(std::forward<F>(fns))...};
  calls.join_or_throw_cause();
  return std::apply(
      [](auto&... handle) {
        return std::tuple<decltype(value_or_monostate(handle))...>{value_or_monostate(handle)...};
      },
      handles);
}

}  // namespace parts

/// Calls the functions in parallel, and returns a tuple of their results; std::monostate for void.
/// The first failure cancels the rest, and its exception is thrown as it is.
template <parts::not_options... F>
auto all(F&&... fns) {
  return parts::all_in(open(await_all_successful{}, parts::all_site), std::forward<F>(fns)...);
}

/// As all(), in a scope with these options.
template <storable_callable... F>
auto all(options settings, F&&... fns) {
  return parts::all_in(open(std::move(settings), parts::all_site), std::forward<F>(fns)...);
}

}  // namespace taskscope
