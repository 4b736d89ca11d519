#pragma once

/// @file
/// The joiner for partial results.

#include <cstddef>
#include <memory>
#include <taskscope/outcome.hpp>
#include <utility>
#include <vector>

namespace taskscope {

/// Returns an outcome for every fork, in fork order, and does so at the scope's own deadline too.
/// Never cancels and never fails. With `collect<>`, values stay in their handles.
template <subtask_result T = void>
class collect {
 public:
  using value_type = T;  ///< Results convert to this.

  /// Adds an unavailable outcome.
  bool on_fork(std::size_t index) {
    // Fourfold: the blocks that doubling leaves behind make malloc give memory back after each use.
    if (outcomes_.size() == outcomes_.capacity()) outcomes_.reserve(4 * outcomes_.size() + 16);
    outcomes_.emplace_back(index);
    return false;
  }

  /// Puts the outcome in its place.
  bool on_complete(outcome<T>&& ended) {
    // T need not be assignable.
    outcome<T>* const place = &outcomes_[ended.index()];
    std::destroy_at(place);
    try {
      std::construct_at(place, std::move(ended));
    } catch (...) {
      std::construct_at(place, static_cast<std::size_t>(place - outcomes_.data()));
      throw;
    }
    return false;
  }

  /// The outcomes; unavailable for a subtask that did not end in time.
  std::vector<outcome<T>> result() { return std::move(outcomes_); }

  /// The same as result().
  std::vector<outcome<T>> on_timeout() { return result(); }

 private:
  std::vector<outcome<T>> outcomes_;
};

}  // namespace taskscope
