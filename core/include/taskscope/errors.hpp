#pragma once

/// @file
/// The exceptions that the library throws.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

namespace taskscope {

namespace detail {
struct failure_report;
class failure_log;
}  // namespace detail

/// Where a cancellation began.
enum class cancel_reason : std::uint8_t {
  joiner,      ///< A joiner's hook returned true, or threw.
  requested,   ///< scope::cancel() or subtask::cancel().
  deadline,    ///< A deadline passed.
  stop_token,  ///< The token in options::stop was stopped.
  tbb_group,   ///< An enclosing TBB task group was cancelled.
  closed,      ///< The owner left the scope without joining it.
};

/// The enumerator's name, as a string that lives for ever.
[[nodiscard]] const char* to_string(cancel_reason reason) noexcept;

/// Thrown by join() when the joiner fails. what() names the scope, the subtask and the cause.
/// The errors of nested scopes are flattened into this one.
class failed_error : public std::runtime_error, public std::nested_exception {
 public:
  /// The user's original exception, however deep it was thrown. Never null.
  [[nodiscard]] std::exception_ptr cause() const noexcept { return nested_ptr(); }

  /// Throws cause().
  [[noreturn]] void rethrow_cause() const { rethrow_nested(); }

  /// The cause, then the other errors in order of arrival, each once. At most 64.
  [[nodiscard]] std::span<const std::exception_ptr> errors() const noexcept;

  /// How many errors there were, including those that errors() has no room for.
  [[nodiscard]] std::size_t error_count() const noexcept;

 private:
  friend class detail::failure_log;
  failed_error(const std::string& message, const std::nested_exception& cause,
               std::shared_ptr<const detail::failure_report> report);

  std::shared_ptr<const detail::failure_report> report_;
};

/// Thrown by join() when the scope's own deadline passed first. Not a failed_error.
class timeout_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown in a task that was cancelled from outside. Let it propagate.
class cancelled_error : public std::exception {
 public:
  /// @param reason Where the cancellation began.
  /// @param subject What was cancelled, for what().
  explicit cancelled_error(cancel_reason reason, const std::string& subject = "the task");

  /// Where the cancellation began, which may be several scopes further out.
  [[nodiscard]] cancel_reason reason() const noexcept { return reason_; }

  /// Names the scope and the reason.
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // a string whose copy cannot throw
  cancel_reason reason_;
};

/// Thrown by open() when the thread's stack is nearly used up.
class nesting_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The base of the errors that mean a bug in the calling code. what() gives the fix.
class usage_error : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// A task other than the scope's owner called fork(), join() or close().
class wrong_owner_error : public usage_error {
 public:
  using usage_error::usage_error;
};

/// A call came at the wrong time, such as get() before join().
class state_error : public usage_error {
 public:
  using usage_error::usage_error;
};

/// Scopes, bindings or handles were not nested as the code is.
class structure_error : public usage_error {
 public:
  using usage_error::usage_error;
};

}  // namespace taskscope
