#pragma once

/// @file
/// What a joiner must look like.
///
/// A joiner is a movable class that decides when a scope has seen enough, and what join() returns.
///
/// | member | | meaning |
/// |---|---|---|
/// | `bool on_complete(outcome<V>)` | required | Hears of each subtask; true cancels the scope. |
/// | `R result()` | required | What join() returns. It fails by throwing. |
/// | `using value_type = V` | optional | Results convert to V, and go to the joiner. |
/// | `bool on_fork(std::size_t)` | optional | Hears of each fork; true cancels the scope. |
/// | `R on_timeout()` | optional | Replaces timeout_error. |
/// | `static constexpr bool concurrent` | optional | on_complete may overlap other hooks. |
/// | `known_failure()` | optional | See has_known_failure. |
///
/// result() and on_timeout() are called by join(), as the owner's own code.

#include <concepts>
#include <cstddef>
#include <exception>
#include <taskscope/options.hpp>
#include <taskscope/outcome.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

namespace detail {

template <class J>
struct joiner_value {
  using type = void;
};

template <class J>
  requires requires { typename J::value_type; }
struct joiner_value<J> {
  using type = typename J::value_type;
};

template <class J, std::same_as<J> Class>
void declared_in(const std::exception_ptr& (Class::*member)() const);

}  // namespace detail

/// The type of the results that J receives: its value_type, or void.
template <class J>
using joiner_value_t = typename detail::joiner_value<J>::type;

/// What open() takes for a joiner. Its hooks are checked one by one, each with its own message.
template <class J>
concept joiner_candidate = std::is_class_v<J> && !std::same_as<J, options>;

/// J has `bool on_complete(outcome<value_type>)`.
template <class J>
concept has_on_complete = requires(J& joiner, outcome<joiner_value_t<J>>&& ended) {
  { joiner.on_complete(std::move(ended)) } -> std::same_as<bool>;
};

/// J has `result()`.
template <class J>
concept has_result = requires(J& joiner) { joiner.result(); };

/// J has `bool on_fork(std::size_t)`.
template <class J>
concept has_on_fork = requires(J& joiner) {
  { joiner.on_fork(std::size_t{}) } -> std::same_as<bool>;
};

/// J has an `on_timeout()` that returns what its `result()` does.
template <class J>
concept has_on_timeout = requires(J& joiner) {
  { joiner.on_timeout() } -> std::convertible_to<decltype(joiner.result())>;
};

/// J says `static constexpr bool concurrent = true`.
template <class J>
concept concurrent_joiner = requires { requires bool(J::concurrent); };

/// Specialise this to true for a joiner without a value_type in which a success changes nothing and
/// cancels nothing. The call of on_complete may then be left out. Derived classes do not inherit
/// it.
template <class J>
inline constexpr bool ignores_success = false;

/// J itself, and not a base, has `const std::exception_ptr& known_failure() const`: what its
/// result() would rethrow, if it knows, or else null. join() then skips result(), and with it the
/// microsecond that a throw takes.
template <class J>
concept has_known_failure = requires { detail::declared_in<J>(&J::known_failure); };

/// A complete joiner.
template <class J>
concept joiner =
    joiner_candidate<J> && std::move_constructible<J> && has_on_complete<J> && has_result<J>;

namespace detail {

// An optional hook with the wrong signature must not pass for an absent one. A name that J has, in
// whatever form, is ambiguous in a class that also derives from `hook_names`.
struct hook_names {
  int on_fork;
  int on_timeout;
};

template <class J>
struct with_hook_names : J, hook_names {};

template <class J>
concept names_on_fork = requires { &J::on_fork; } ||
                        (!std::is_final_v<J> && !requires { &with_hook_names<J>::on_fork; });

template <class J>
concept names_on_timeout = requires { &J::on_timeout; } ||
                           (!std::is_final_v<J> && !requires { &with_hook_names<J>::on_timeout; });

template <class J>
concept sound_concurrent =
    !requires { &J::concurrent; } || requires { typename std::bool_constant<J::concurrent>; };

template <class J>
consteval bool check_joiner() {
  static_assert(std::move_constructible<J>, "taskscope: a joiner must be movable");
  static_assert(has_on_complete<J>,
                "taskscope: a joiner needs bool on_complete(outcome<value_type>), with "
                "outcome<void> if it has no value_type");
  static_assert(has_result<J>, "taskscope: a joiner needs result(), without parameters");
  static_assert(has_on_fork<J> || !names_on_fork<J>,
                "taskscope: a joiner's on_fork must be bool on_fork(std::size_t index)");
  static_assert(has_on_timeout<J> || !names_on_timeout<J>,
                "taskscope: a joiner's on_timeout() must take nothing, and return what result() "
                "does");
  static_assert(sound_concurrent<J>,
                "taskscope: a joiner's concurrent must be static constexpr bool");
  return true;
}

}  // namespace detail
}  // namespace taskscope
