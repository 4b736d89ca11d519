#pragma once

#include <concepts>

namespace taskscope::parts {

template <class T>
concept expected_like = requires(const T& result) {
  { result.has_value() } -> std::convertible_to<bool>;
  result.error();
};

/// Whether `result` is shaped like std::expected, and holds an error.
template <class T>
bool holds_error(const T& result) {
  if constexpr (expected_like<T>) {
    return !result.has_value();
  } else {
    return false;
  }
}

}  // namespace taskscope::parts
