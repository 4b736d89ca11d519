#pragma once

// Where a scope's errors go: into a failed_error, to the observers, or to standard error.

#include <exception>
#include <taskscope/detail/subtask_record.hpp>

#include "task/failure.hpp"
#include "tree/cancel_scope.hpp"

namespace taskscope::detail {

/// Standard error gets one line for each place in the user's code, and each `kind` of error there.
[[nodiscard]] bool is_first_error_at(std::source_location where, const void* kind);

/// For any of the scope's lanes. An error that there is no room for goes to the observers.
void log_failure(cancel_scope& scope, const failure& thrown) noexcept;

/// The state_error that get() throws for this verdict. Null if memory has run out.
std::exception_ptr explain_verdict(cancel_scope& scope, verdict state) noexcept;

// The rest is for the owner, once no subtask is running.

/// Its cause is a hook's exception, if there was one, and else `from_result`.
[[noreturn]] void throw_failed(cancel_scope& scope, const std::exception_ptr& from_result);

/// Throws the timeout_error or cancelled_error for the scope's cause.
[[noreturn]] void throw_interrupted(const cancel_scope& scope);

/// Passes on the errors that have not been thrown. `join_returned` says that join() has returned
/// normally, and so has given no sign of those that came after a cancellation.
void report_unthrown(cancel_scope& scope, bool join_returned) noexcept;

}  // namespace taskscope::detail
