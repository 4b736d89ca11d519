#pragma once

/// @file
/// The handle of a request that a service has accepted.

#include <memory>
#include <taskscope/detail/request_body.hpp>
#include <taskscope/outcome.hpp>
#include <taskscope/time.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

/// Refers to one request. Copies refer to the same one, and any threads may use them at once. It
/// stays valid after its service has gone. Dropping it changes nothing for the request.
template <subtask_result T>
class ticket {
 public:
  /// A ticket is never empty, so moving one copies it.
  ticket(const ticket&) noexcept = default;
  /// Refers to the other's request from now on.
  ticket& operator=(const ticket&) noexcept = default;

  /// `unavailable` until the request has ended, and its `done` has returned.
  [[nodiscard]] subtask_state state() const noexcept { return body_->state(); }

  /// Waits for that, as if in blocking().
  /// @throws cancelled_error if the calling task is cancelled first. The request goes on.
  /// @throws state_error if the caller is part of that request, which could then never end.
  void wait() const { wait_until(std::chrono::steady_clock::time_point::max()); }

  /// As wait(), but no longer than `duration`. Returns whether the request has ended.
  bool wait_for(any_duration duration) const {  // NOLINT(modernize-use-nodiscard)
    return wait_until(any_time_point::from_now(duration));
  }

  /// As wait(), but no later than `time`. Returns whether the request has ended.
  bool wait_until(any_time_point time) const {  // NOLINT(modernize-use-nodiscard)
    return body_->wait_until(time);
  }

  /// Waits as wait() does. Returns the value, which lives as long as any copy of the ticket, or
  /// rethrows the request's own exception, timeout_error or cancelled_error.
  std::add_lvalue_reference_t<T> get() const {  // NOLINT(modernize-use-nodiscard)
    wait();
    body_->rethrow_if_failed();
    if constexpr (!std::is_void_v<T>) {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it has succeeded
      return *static_cast<detail::request_value<T>&>(*body_).value;
    }
  }

  /// Cancels the request, unless its function has returned. One that is queued never runs.
  void cancel() const noexcept { body_->cancel(); }

 private:
  friend class service;
  explicit ticket(std::shared_ptr<detail::request_body> body) noexcept : body_(std::move(body)) {}

  std::shared_ptr<detail::request_body> body_;
};

}  // namespace taskscope
