#pragma once

#include "tree/scope_node.hpp"

namespace taskscope::detail {

/// For a scope or a call of within() that is joined: disconnects it, and reports what is left of
/// its errors. `join_returned` is as for report_unthrown().
void deactivate(cancel_scope& node, bool join_returned) noexcept;

/// Takes a joined scope or call out of the tree.
void leave_tree(cancel_scope& node) noexcept;

/// Closes a scope that nobody will use again.
void close_and_recycle(scope_node& scope) noexcept;

/// Takes back a node whose opening failed before it entered the tree.
void discard_unopened(scope_node& scope) noexcept;

}  // namespace taskscope::detail
