#pragma once

/// @file
/// The check that every call makes of a function that it is given.

#include <type_traits>

namespace taskscope {

namespace detail {
[[noreturn]] void throw_null_function(const char* who);
}

/// Whether `fn` is a null pointer to a function or a member. For other callables it costs nothing.
template <class F>
[[nodiscard]] constexpr bool is_null_function([[maybe_unused]] const F& fn) noexcept {
  if constexpr (std::is_pointer_v<F> || std::is_member_pointer_v<F>) {
    return fn == nullptr;
  } else {
    return false;
  }
}

/// @throws std::invalid_argument, which names the call `who`, if is_null_function().
template <class F>
constexpr void reject_null(const F& fn, const char* who) {
  if (is_null_function(fn)) detail::throw_null_function(who);
}

}  // namespace taskscope
