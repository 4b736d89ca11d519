#pragma once

/// @file
/// The scope: open, fork, join.

#include <concepts>
#include <source_location>
#include <stop_token>
#include <taskscope/after.hpp>
#include <taskscope/callable.hpp>
#include <taskscope/detail/job.hpp>
#include <taskscope/detail/scope_base.hpp>
#include <taskscope/errors.hpp>
#include <taskscope/joiner.hpp>
#include <taskscope/options.hpp>
#include <taskscope/subtask.hpp>
#include <taskscope/time.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

/// What fork() can store: anything that can be copied or moved from the argument.
template <class F>
concept storable_callable = std::constructible_from<std::decay_t<F>, F>;

/// A group of subtasks that end before it does. J decides what join() returns.
///
/// The task that opened the scope is its owner. Only the owner may fork, join and close; from any
/// other task these throw wrong_owner_error. Declare what subtasks borrow before the scope.
///
/// The destructor closes the scope. If there was a fork but neither join() nor close(), it then
/// throws state_error, unless an exception is unwinding.
template <joiner_candidate J>
class scope {
  static_assert(detail::check_joiner<J>());

 public:
  /// What join() returns.
  using result_type = decltype(std::declval<J&>().result());

  /// Opens a scope in place, as for a member or std::optional::emplace(). Otherwise call open().
  explicit scope(J joiner = J(), call_site site = std::source_location::current())
      : joiner_(std::move(joiner)), base_(std::addressof(joiner_), detail::ops_of<J>, site) {}

  /// Opens a scope in place, with options.
  scope(J joiner, options&& settings, call_site site = std::source_location::current())
      : joiner_(std::move(joiner)),
        base_(std::addressof(joiner_), detail::ops_of<J>, settings, site) {}

  scope(const scope&) = delete;
  scope& operator=(const scope&) = delete;

  /// Starts `fn()` or `fn(std::stop_token)` as a subtask. On a cancelled scope nothing runs.
  /// @returns A subtask<T> for what `fn` returns, or a subtask<void> if the joiner takes results.
  /// @throws std::invalid_argument for a null function pointer.
  /// @throws state_error after join() or close().
  /// @throws structure_error under other scoped values than those of open().
  template <storable_callable F>
  auto fork(F&& fn) {
    static_assert(detail::forkable_with<std::decay_t<F>>,
                  "taskscope: fork() expects a callable that takes nothing, or a std::stop_token");
    if (is_null_function(fn)) base_.reject_null_function();
    if constexpr (detail::forkable_with<std::decay_t<F>>)
      return start<std::decay_t<F>>(std::forward<F>(fn));
  }

  /// Starts `fn` once the subtasks named by after() have succeeded. It holds no thread until then.
  /// @throws structure_error for a handle from another scope, and as the other overload does.
  template <class Edges, class... Results, storable_callable F>
  auto fork(detail::predecessors<Edges, Results...> sources, F&& fn) {
    using dependent = detail::dependent_for<std::decay_t<F>, Edges, Results...>;
    static_assert(dependent::callable,
                  "taskscope: fork(after(...), fn) expects fn to take a const reference to each "
                  "result that is not void, and nothing for a range");
    if (is_null_function(fn)) base_.reject_null_function();
    if constexpr (dependent::callable)
      return start<dependent>(std::move(sources.edges), std::forward<F>(fn));
  }

  /// Runs and waits for the subtasks. When it returns or throws, none is running, and every
  /// callable has been destroyed. The thread runs no work but this scope's and its descendants'.
  /// @returns The joiner's result(), or at the deadline its on_timeout().
  /// @throws failed_error if the joiner fails.
  /// @throws timeout_error if the scope's own deadline passed first.
  /// @throws cancelled_error if it was cancelled from outside.
  /// @throws state_error if it was joined or closed before.
  result_type join() {
    [[maybe_unused]] const bool timed_out = base_.join();
    if constexpr (has_known_failure<J>) {
      if (const std::exception_ptr& cause = joiner_.known_failure(); cause && !timed_out) {
        base_.fail(cause);
      }
    }
    try {
      if constexpr (has_on_timeout<J>) {
        if (timed_out) return joiner_.on_timeout();
      }
      return joiner_.result();
    } catch (...) {
      base_.fail(std::current_exception());
    }
  }

  /// Brings the deadline forward to `deadline`, if that is earlier, and then joins.
  result_type join_until(any_time_point deadline) {
    base_.shorten_deadline(deadline);
    return join();
  }

  /// Joins, and passes a failed_error to `handler`, which throws or returns a result in its place.
  template <std::invocable<const failed_error&> Handler>
  result_type join_or(Handler&& handler) {
    using handled = std::invoke_result_t<Handler, const failed_error&>;
    static_assert(
        std::is_void_v<handled> || std::convertible_to<handled, result_type>,
        "taskscope: join_or() expects a handler that throws, or returns what join() does");
    reject_null(handler, "join_or()");
    try {
      return join();
    } catch (const failed_error& error) {
      if constexpr (std::is_void_v<handled> && !std::is_void_v<result_type>) {
        std::forward<Handler>(handler)(error);
        throw;  // the handler had no result to give
      } else {
        return std::forward<Handler>(handler)(error);
      }
    }
  }

  /// Joins, but on a failure throws the cause itself. Any other errors go to the observers.
  result_type join_or_throw_cause() {
    return join_or([this](const failed_error& error) { base_.unwrap(error); });
  }

  /// Says that the rest is not needed; join() still gives the joiner's result. For any thread.
  void cancel() noexcept { base_.cancel(); }

  /// Whether the scope has been cancelled, for whatever cause. For any thread. Stays true.
  [[nodiscard]] bool is_cancelled() const noexcept { return base_.is_cancelled(); }

  /// A token that is stopped when the scope is cancelled. For any thread.
  [[nodiscard]] std::stop_token stop_token() { return base_.stop_token(); }

  /// Cancels what is unfinished and waits for it: the way to leave early. Again, it does nothing.
  /// @throws structure_error if a scope that the owner opened later was still open. That one is
  /// closed first.
  void close() { base_.close(); }

 private:
  template <class F, class... Arguments>
  auto start(Arguments&&... arguments) {
    using returned = decltype(detail::call_subtask(std::declval<F&>()));
    using taken = joiner_value_t<J>;
    constexpr bool keeps = std::is_void_v<taken>;
    static_assert(keeps || std::convertible_to<returned, taken>,
                  "taskscope: the subtask's result must convert to the joiner's value_type");
    using stored = std::conditional_t<keeps, std::decay_t<returned>, taken>;
    auto& record = detail::job<F, stored, keeps>::make(std::forward<Arguments>(arguments)...);
    return detail::subtask_access::adopt<std::conditional_t<keeps, stored, void>>(
        &record, base_.fork(record));
  }

  J joiner_;  // outlives base_, whose destructor waits for the last hook
  detail::scope_base base_;
};

/// Opens a scope with the given joiner. The calling task is its owner.
/// @throws nesting_error if the thread's stack is nearly used up.
template <joiner_candidate J>
[[nodiscard]] scope<J> open(J joiner, call_site site = std::source_location::current()) {
  return scope<J>(std::move(joiner), site);
}

/// Opens a scope with the given joiner and options.
/// @throws nesting_error if the thread's stack is nearly used up.
/// @throws std::invalid_argument if both an arena and threads are given.
template <joiner_candidate J>
[[nodiscard]] scope<J> open(J joiner, options settings,
                            call_site site = std::source_location::current()) {
  return scope<J>(std::move(joiner), std::move(settings), site);
}

}  // namespace taskscope
