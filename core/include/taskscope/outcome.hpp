#pragma once

/// @file
/// How a subtask ended, as a plain value.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

namespace taskscope {

/// What a subtask has to show.
enum class subtask_state : std::uint8_t {
  unavailable,  ///< Unfinished, cancelled, or never run.
  success,      ///< It returned before any cancellation.
  failed,       ///< It threw before any cancellation.
};

/// What a subtask can produce: an object type, or void.
template <class T>
concept subtask_result = std::is_void_v<T> || (std::is_object_v<T> && !std::is_array_v<T>);

namespace detail {

struct no_value {};

/// T, or a placeholder where T is void.
template <class T>
using storable = std::conditional_t<std::is_void_v<T>, no_value, T>;

/// Rethrows `error`; if it is null, throws the state_error of an unavailable outcome.
[[noreturn]] void throw_missing_value(std::size_t index, const std::exception_ptr& error);

}  // namespace detail

/// How one subtask ended. It owns its result, and is as movable and copyable as T.
template <subtask_result T>
class outcome {
 public:
  /// An unavailable outcome for the fork with this index.
  explicit outcome(std::size_t index) noexcept : index_(index) {}

  /// A success that holds `value`.
  template <std::convertible_to<detail::storable<T>> Value = detail::storable<T>>
  [[nodiscard]] static outcome success(std::size_t index, Value&& value) {
    return outcome(index, std::in_place, std::forward<Value>(value));
  }

  /// A success of a subtask without a value.
  [[nodiscard]] static outcome success(std::size_t index) noexcept
    requires std::is_void_v<T>
  {
    return success(index, detail::no_value{});
  }

  /// A failure that holds `error`.
  [[nodiscard]] static outcome failure(std::size_t index, std::exception_ptr error) noexcept {
    outcome failed(index);
    failed.error_ = std::move(error);
    return failed;
  }

  /// The subtask's place in fork order, from 0.
  [[nodiscard]] std::size_t index() const noexcept { return index_; }

  /// Whether this holds a value, an error or neither.
  [[nodiscard]] subtask_state state() const noexcept {
    if (value_) return subtask_state::success;
    return error_ ? subtask_state::failed : subtask_state::unavailable;
  }

  /// The value. Rethrows a failure's own exception; throws state_error if unavailable.
  std::add_lvalue_reference_t<T> get() & { return value<std::add_lvalue_reference_t<T>>(*this); }

  /// The value, read-only. Throws as the other overloads do.
  std::add_lvalue_reference_t<const T> get() const& {
    return value<std::add_lvalue_reference_t<const T>>(*this);
  }

  /// The value, moved out. Throws as the other overloads do.
  T get() && { return value<std::add_rvalue_reference_t<T>>(*this); }

  /// The subtask's own exception; null unless it failed.
  [[nodiscard]] std::exception_ptr error() const noexcept { return error_; }

 private:
  template <class Value>
  outcome(std::size_t index, std::in_place_t tag, Value&& value)
      : index_(index), value_(tag, std::forward<Value>(value)) {}

  template <class Reference, class Self>
  static Reference value(Self& self) {
    if (!self.value_) detail::throw_missing_value(self.index_, self.error_);
    return static_cast<Reference>(*self.value_);
  }

  std::size_t index_;
  std::optional<detail::storable<T>> value_;
  std::exception_ptr error_;
};

}  // namespace taskscope
