#pragma once

/// @file
/// The joiner for partial results.

#include <cstddef>
#include <taskscope/outcome.hpp>
#include <taskscope/parts/slots.hpp>
#include <utility>
#include <vector>

namespace taskscope {

/// Returns an outcome for every fork, in fork order, and does so at the scope's own deadline too.
/// Never cancels and never fails. With `collect<>`, values stay in their handles.
template <subtask_result T = void>
class collect {
 public:
  using value_type = T;                     ///< Results convert to this.
  static constexpr bool concurrent = true;  ///< Each subtask fills a place of its own.

  /// Makes room for one more outcome.
  bool on_fork(std::size_t /*index*/) {
    outcomes_.add();
    return false;
  }

  /// Keeps the outcome.
  bool on_complete(outcome<T>&& ended) {
    outcomes_[ended.index()].emplace(std::move(ended));
    return false;
  }

  /// The outcomes; unavailable for a subtask that did not end in time.
  std::vector<outcome<T>> result() {
    std::vector<outcome<T>> outcomes;
    outcomes.reserve(outcomes_.size());
    for (std::size_t index = 0; index != outcomes_.size(); ++index) {
      if (auto& ended = outcomes_[index]) {
        outcomes.push_back(std::move(*ended));
      } else {
        outcomes.emplace_back(index);
      }
    }
    return outcomes;
  }

  /// The same as result().
  std::vector<outcome<T>> on_timeout() { return result(); }

 private:
  parts::slots<outcome<T>> outcomes_;
};

}  // namespace taskscope
