#pragma once

/// @file
/// The joiner for a stream of values.

#include <concepts>
#include <exception>
#include <functional>
#include <taskscope/outcome.hpp>
#include <taskscope/parts/first_error.hpp>
#include <taskscope/parts/stored_function.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

/// A function `void(T)`.
template <class F, class T>
concept consumer_of = std::invocable<F&, T> && std::is_void_v<std::invoke_result_t<F&, T>>;

/// Hands each value to a function as it arrives, and keeps none. Cancels the rest at the first
/// failure, and fails with it. With options::max_pending, memory is bounded.
template <std::move_constructible T>
class consume {
 public:
  using value_type = T;  ///< Results convert to this.

  /// @param consumer Gets the values one at a time, so it needs no lock.
  template <class Consumer>
    requires(!std::same_as<Consumer, consume> && std::move_constructible<Consumer>)
  explicit consume(Consumer consumer) {
    static_assert(consumer_of<Consumer, T>,
                  "taskscope: consume<T> expects a consumer void(T), which returns nothing");
    consumer_ = parts::stored_function(std::move(consumer), "ts::consume");
  }

  /// Consumes a value; cancels at a failure.
  bool on_complete(outcome<T>&& ended) {
    if (ended.state() != subtask_state::success) return error_.note(ended);
    consumer_(std::move(ended.get()));
    return false;
  }

  /// Rethrows the first failure.
  void result() const { error_.rethrow_if_any(); }

  /// The first failure, if there was one.
  [[nodiscard]] const std::exception_ptr& known_failure() const noexcept { return error_.get(); }

 private:
  std::function<void(T&&)> consumer_;
  parts::first_error error_;
};

}  // namespace taskscope
