#pragma once

/// @file
/// Scopes with the default joiner.

#include <concepts>
#include <source_location>
#include <taskscope/joiners/await_all.hpp>
#include <taskscope/scope.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

/// @cond
template <joiner_candidate J = await_all_successful>
class scope;
/// @endcond

/// Opens a scope whose first failure cancels the rest. The calling task is its owner.
/// (It is a template so that `open({})` means the overload with options.)
/// @throws nesting_error if the thread's stack is nearly used up.
template <std::same_as<std::source_location> Location = std::source_location>
[[nodiscard]] inline scope<> open(std::type_identity_t<Location> where = Location::current()) {
  return scope<>({}, where);
}

/// Opens a scope whose first failure cancels the rest, with options.
/// @throws nesting_error if the thread's stack is nearly used up.
/// @throws std::invalid_argument if both an arena and threads are given.
[[nodiscard]] inline scope<> open(options settings,
                                  call_site site = std::source_location::current()) {
  return {{}, std::move(settings), site};
}

}  // namespace taskscope
