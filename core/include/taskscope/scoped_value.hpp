#pragma once

/// @file
/// A value that is bound for a call, and seen by every subtask below it.

#include <concepts>
#include <memory>
#include <taskscope/detail/function_ref.hpp>
#include <utility>

namespace taskscope {

namespace detail {
void run_bound(const void* key, const void* value, function_ref fn);
[[nodiscard]] const void* find_binding(const void* key) noexcept;
[[noreturn]] void throw_unbound();
}  // namespace detail

/// A key for a value that belongs to a request, not to a thread. Usually a global.
template <std::move_constructible T>
class scoped_value {
 public:
  /// A key that is bound nowhere. Its address is its identity, so it is neither copied nor moved.
  constexpr scoped_value() noexcept {}  // NOLINT(modernize-use-equals-default): allows `const`
  scoped_value(const scoped_value&) = delete;
  scoped_value& operator=(const scoped_value&) = delete;

  /// Binds `value` while `fn` runs, there and in all subtasks below it. Returns what `fn` returns.
  /// @throws structure_error if `fn` leaves a scope open.
  template <std::invocable F>
  auto with(T value, F&& fn) const {
    return detail::call_through(
        "with()",
        [&](detail::function_ref body) { detail::run_bound(this, std::addressof(value), body); },
        std::forward<F>(fn));
  }

  /// The innermost bound value. It costs a step for each binding inside that one.
  /// @throws state_error if there is none.
  [[nodiscard]] const T& get() const {
    const T* value = get_if();
    if (value == nullptr) detail::throw_unbound();
    return *value;
  }

  /// The innermost bound value, or null.
  [[nodiscard]] const T* get_if() const noexcept {
    return static_cast<const T*>(detail::find_binding(this));
  }
};

}  // namespace taskscope
