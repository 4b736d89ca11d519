#pragma once

/// @file
/// The joiner for k answers out of n.

#include <concepts>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <taskscope/errors.hpp>
#include <taskscope/outcome.hpp>
#include <taskscope/parts/first_error.hpp>
#include <taskscope/parts/holds_error.hpp>
#include <taskscope/this_task.hpp>
#include <utility>
#include <vector>

namespace taskscope {

/// Returns the first k successes of at most n subtasks, in order of completion. Cancels the rest
/// when it has them, or once they are out of reach. A result shaped like std::expected that holds
/// an error does not count.
template <std::move_constructible T>
class quorum {
 public:
  using value_type = T;  ///< Results convert to this.

  /// @throws std::invalid_argument if k is 0 or greater than n.
  quorum(std::size_t k, std::size_t n) : needed_(k), voters_(n) {
    if (k == 0 || k > n) throw std::invalid_argument(label() + " is impossible: use 0 < k <= n.");
  }

  /// Throws state_error at fork number n + 1.
  [[nodiscard]] bool on_fork(std::size_t index) const {
    if (index >= voters_)
      throw state_error("scope \"" + this_task::scope_path() + "\": " + label() +
                        " has no room for another fork. Raise n.");
    return false;
  }

  /// Counts a vote, and cancels once the matter is settled.
  bool on_complete(outcome<T>&& ended) {
    if (ended.state() != subtask_state::success || parts::holds_error(ended.get())) {
      error_.note(ended);
      return ++lost_ > voters_ - needed_;
    }
    if (values_.empty()) values_.reserve(needed_);
    values_.push_back(std::move(ended.get()));
    return values_.size() == needed_;
  }

  /// The k values. With fewer it rethrows the first failure, or else throws state_error.
  std::vector<T> result() {
    if (values_.size() == needed_) return std::move(values_);
    error_.rethrow_if_any();
    throw state_error(label() + " was not reached: only " + std::to_string(values_.size()) +
                      " succeeded. The others were cancelled, held an error or were never forked.");
  }

 private:
  [[nodiscard]] std::string label() const {
    return "a quorum of " + std::to_string(needed_) + " out of " + std::to_string(voters_);
  }

  std::size_t needed_;
  std::size_t voters_;
  std::size_t lost_ = 0;
  std::vector<T> values_;
  parts::first_error error_;
};

}  // namespace taskscope
