#pragma once

// The thread that cancels scopes whose deadline has passed, or whose TBB group was cancelled, when
// no subtask notices first. It starts when first needed, and ends after a while without work.

#include "model/scope_node.hpp"
#include "platform/clock.hpp"

namespace taskscope::detail {

// The first three may throw std::system_error, if the timer cannot be started, or std::bad_alloc.

/// Gives the node a deadline of its own, if that is earlier than the one it has. For its thread.
void set_deadline(scope_node& node, instant deadline);

/// The same, for an earlier deadline and any thread that holds the lock of the node's. Returns true
/// if the deadline has passed, and then the caller must cancel the node.
[[nodiscard]] bool set_deadline_locked(scope_node& node, instant deadline);

/// Has the timer watch the TBB groups of this thread's nodes, for as long as there are any.
void watch_hosts(thread_state& self);

/// Forgets the node's own deadline. The caller holds the lock of the node's thread.
void remove_alarm(scope_node& node) noexcept;

}  // namespace taskscope::detail
