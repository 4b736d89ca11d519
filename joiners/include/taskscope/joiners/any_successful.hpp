#pragma once

/// @file
/// The joiner for a race.

#include <optional>
#include <taskscope/errors.hpp>
#include <taskscope/outcome.hpp>
#include <taskscope/parts/first_error.hpp>
#include <taskscope/parts/holds_error.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

/// Stops at the first success and returns it. A result shaped like std::expected that holds an
/// error never wins; the first such result is returned only if nothing wins or throws.
template <subtask_result T>
class any_successful {
 public:
  using value_type = T;  ///< Results convert to this.

  /// Cancels at a success.
  bool on_complete(outcome<T>&& ended) {
    error_.note(ended);
    if (ended.state() != subtask_state::success) return false;
    won_ = wins(ended);
    if (won_ || !best_) best_.emplace(std::move(ended));
    return won_;
  }

  /// The winner. Without one it rethrows the first failure, or else throws state_error.
  T result() {
    if (!won_) error_.rethrow_if_any();
    if (!best_) {
      throw state_error(
          "any_successful has no result: no subtask was forked, or all were cancelled. Fork at "
          "least one, or leave with close().");
    }
    return std::move(*best_).get();
  }

 private:
  static bool wins(const outcome<T>& success) {
    if constexpr (std::is_void_v<T>) {
      return true;
    } else {
      return !parts::holds_error(success.get());
    }
  }

  std::optional<outcome<T>> best_;
  parts::first_error error_;
  bool won_ = false;
};

}  // namespace taskscope
