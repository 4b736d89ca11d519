#pragma once

// What the one-line forms have in common.

#include <concepts>
#include <taskscope/errors.hpp>
#include <taskscope/joiner.hpp>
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

/// How every form ends: a failure throws the cause itself.
template <joiner J>
auto join_or_throw_cause(scope<J>& open_scope) {
  return open_scope.join_or([](const failed_error& error) { error.rethrow_cause(); });
}

}  // namespace taskscope::parts
