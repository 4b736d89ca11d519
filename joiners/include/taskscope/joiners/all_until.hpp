#pragma once

/// @file
/// The joiner that stops when a predicate says so.

#include <concepts>
#include <cstddef>
#include <functional>
#include <taskscope/joiners/collect.hpp>
#include <taskscope/outcome.hpp>
#include <taskscope/parts/stored_function.hpp>
#include <utility>
#include <vector>

namespace taskscope {

/// Returns an outcome for every fork, in fork order. Cancels the rest when the predicate is true.
/// A subtask's failure does not make it fail.
template <subtask_result T = void>
class all_until {
 public:
  using value_type = T;  ///< Results convert to this.

  /// @param enough Gets each outcome as it arrives, one at a time.
  template <class Predicate>
    requires(!std::same_as<Predicate, all_until> && std::move_constructible<Predicate>)
  explicit all_until(Predicate enough) {
    static_assert(std::predicate<Predicate&, const outcome<T>&>,
                  "taskscope: all_until<T> expects a predicate bool(const outcome<T>&)");
    enough_ = parts::stored_function(std::move(enough), "ts::all_until");
  }

  /// Makes room for one more outcome.
  bool on_fork(std::size_t index) { return outcomes_.on_fork(index); }

  /// Keeps the outcome, and cancels if the predicate is true of it.
  bool on_complete(outcome<T>&& ended) {
    const bool enough = enough_(ended);
    outcomes_.on_complete(std::move(ended));
    return enough;
  }

  /// The outcomes; unavailable for a subtask that was cancelled.
  std::vector<outcome<T>> result() { return outcomes_.result(); }

 private:
  std::function<bool(const outcome<T>&)> enough_;
  collect<T> outcomes_;
};

}  // namespace taskscope
