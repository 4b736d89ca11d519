#pragma once

#include "model/scope_node.hpp"

namespace taskscope::detail {

/// Waits for the node's subtasks, and leaves it joined: its cause, or that it has none, is final.
void complete(scope_node& node) noexcept;

/// Throws the timeout_error or cancelled_error for this cause.
[[noreturn]] void throw_interrupted(const scope_node& node, cause why);

}  // namespace taskscope::detail
