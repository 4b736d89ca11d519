#pragma once

/// @file
/// The joiner that needs every value.

#include <concepts>
#include <cstddef>
#include <string>
#include <taskscope/errors.hpp>
#include <taskscope/outcome.hpp>
#include <taskscope/parts/first_error.hpp>
#include <taskscope/parts/slots.hpp>
#include <utility>
#include <vector>

namespace taskscope {

/// Returns every value, in fork order. Cancels the rest at the first subtask that does not succeed.
template <std::move_constructible T>
class all_successful {
 public:
  using value_type = T;                     ///< Results convert to this.
  static constexpr bool concurrent = true;  ///< Each subtask fills a place of its own.

  /// Makes room for one more value.
  bool on_fork(std::size_t /*index*/) {
    values_.add();
    return false;
  }

  /// Keeps a value; cancels at anything else.
  bool on_complete(outcome<T>&& ended) {
    if (ended.state() != subtask_state::success) {
      error_.note(ended);
      return true;
    }
    values_[ended.index()].emplace(std::move(ended.get()));
    return false;
  }

  /// The values. Rethrows the first failure; throws state_error if a subtask was cancelled.
  std::vector<T> result() {
    error_.rethrow_if_any();
    std::vector<T> values;
    values.reserve(values_.size());
    for (std::size_t index = 0; index != values_.size(); ++index) {
      auto& value = values_[index];
      if (!value) {
        throw state_error("all_successful needs every result, but subtask " +
                          std::to_string(index) +
                          " was cancelled. Use collect to keep partial results.");
      }
      values.push_back(std::move(*value));
    }
    return values;
  }

 private:
  parts::slots<T> values_;
  parts::first_error error_;
};

}  // namespace taskscope
