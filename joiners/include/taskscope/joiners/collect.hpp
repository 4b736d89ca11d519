#pragma once

/// @file
/// The joiner for partial results.

#include <cstddef>
#include <exception>
#include <memory>
#include <new>
#include <taskscope/outcome.hpp>
#include <type_traits>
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
    if (outcomes_.size() == outcomes_.capacity()) grow();
    outcomes_.emplace_back(index);
    return false;
  }

  /// Puts the outcome in its place.
  bool on_complete(outcome<T>&& ended) {
    // T need not be assignable.
    outcome<T>* const place = &outcomes_[ended.index()];
    std::destroy_at(place);
    try {
      ::new (place) outcome<T>(taken(ended));
    } catch (...) {
      std::construct_at(place, static_cast<std::size_t>(place - outcomes_.data()));
      throw;
    }
    return false;
  }

  /// The outcomes; unavailable for a subtask that did not end in time.
  std::vector<outcome<T>> result() {
    if (spoiled_) std::rethrow_exception(spoiled_);
    return std::move(outcomes_);
  }

  /// The same as result().
  std::vector<outcome<T>> on_timeout() { return result(); }

 private:
  // Moving a small outcome whole would read it in wider loads than have just written it, and stall.
  static outcome<T> taken(outcome<T>& ended) {
    if constexpr (!std::is_void_v<T>) {
      if (ended.state() == subtask_state::success) {
        return outcome<T>::success(ended.index(), std::move(ended.get()));
      }
    }
    return std::move(ended);
  }

  void grow() {
    try {
      // Fourfold: the blocks that doubling leaves behind make malloc give memory back each time.
      outcomes_.reserve(4 * outcomes_.size() + 16);
    } catch (...) {
      // std::vector cannot undo the moves that came before one that threw.
      if (!std::is_nothrow_move_constructible_v<outcome<T>> &&
          !std::is_copy_constructible_v<outcome<T>>) {
        spoiled_ = std::current_exception();
      }
      throw;
    }
  }

  std::vector<outcome<T>> outcomes_;
  std::exception_ptr spoiled_;
};

}  // namespace taskscope
