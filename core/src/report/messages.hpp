#pragma once

// How messages name a scope.

#include <source_location>
#include <string>
#include <string_view>
#include <taskscope/detail/subtask_record.hpp>

namespace taskscope::detail {

struct cancel_scope;

/// Ends the message of a misuse that a coroutine or a fiber commits without showing it.
inline constexpr const char* suspension_hint =
    " A scope may not stay open across co_await or a switch of fibers.";

/// "pricing.cpp:41", or nothing if the location is empty.
std::string file_and_line(std::source_location location);

/// Its name, else its one-line form, else nothing.
std::string_view name_of(const cancel_scope& node) noexcept;

/// "checkout/pricing". The middle of a long path is left out. The caller keeps the node open.
std::string path_of(const cancel_scope& node);

/// `scope "checkout/pricing" (pricing.cpp:41)`. The node is closed, or the caller keeps it open.
std::string describe(const cancel_scope& node);

/// The same, for a caller that holds no lock and cannot keep the node from closing.
std::string describe_from_outside(const cancel_scope& node);

/// Why a subtask with this verdict has no result.
std::string no_result_message(const cancel_scope& scope, verdict state);

}  // namespace taskscope::detail
