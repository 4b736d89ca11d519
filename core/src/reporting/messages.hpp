#pragma once

// How messages name a scope.

#include <source_location>
#include <string>
#include <string_view>
#include <taskscope/detail/subtask_record.hpp>

namespace taskscope::detail {

struct scope_node;

inline constexpr const char* unknown_exception = "an exception that is not a std::exception";

/// "pricing.cpp:41", or nothing if the location is empty.
std::string file_and_line(std::source_location location);

/// Its name, else its one-line form, else nothing.
std::string_view name_of(const scope_node& node) noexcept;

/// "checkout/pricing". The middle of a long path is left out. The caller keeps the node open.
std::string path_of(const scope_node& node);

/// `scope "checkout/pricing" (pricing.cpp:41)`. The node is closed, or the caller keeps it open.
std::string describe(const scope_node& node);

/// The same, for a caller that holds no lock and cannot keep the node from closing.
std::string describe_from_outside(const scope_node& node);

/// Why a subtask with this verdict has no result.
std::string no_result_message(const scope_node& scope, verdict state);

}  // namespace taskscope::detail
