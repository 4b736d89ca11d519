#pragma once

#include "tree/scope_node.hpp"

namespace taskscope::detail {

/// Waits for the scope's subtasks, and leaves it joined: its cause, or that it has none, is final.
void join_subtasks(scope_node& scope) noexcept;

/// Whether join() goes on to the joiner's result() or on_timeout(), for a scope that is joined.
bool asks_joiner(const scope_node& scope) noexcept;

}  // namespace taskscope::detail
