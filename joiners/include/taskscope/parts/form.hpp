#pragma once

// What the one-line forms have in common.

#include <concepts>
#include <taskscope/joiners/await_all.hpp>
#include <taskscope/options.hpp>
#include <taskscope/scope.hpp>
#include <type_traits>
#include <utility>

namespace taskscope::parts {

/// A callable, as opposed to the options that may come before it.
template <class F>
concept not_options = storable_callable<F> && !std::same_as<std::remove_cvref_t<F>, options>;

/// What a subtask that runs an F produces.
template <storable_callable F>
using result_of = decltype(std::declval<scope<await_all>&>().fork(std::declval<F>()).get());

}  // namespace taskscope::parts
