#pragma once

// Each thread keeps a few scope nodes.

#include <utility>

#include "os/build_mode.hpp"
#include "tree/scope_node.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// The pool must not be empty.
[[gnu::always_inline]] inline scope_node& pop_node(thread_state& self) noexcept {
  scope_node& node = *self.free_nodes;
  unpoison(&node, sizeof node);
  self.free_nodes = static_cast<scope_node*>(node.parent);
  --self.free_node_count;
  return node;
}

[[gnu::always_inline]] inline bool has_room_for_node(const thread_state& self) noexcept {
  constexpr unsigned most_kept = 128;
  return self.free_node_count != most_kept;
}

/// The node holds its resting values, and the pool has room.
[[gnu::always_inline]] inline void push_node(thread_state& self, scope_node& node) noexcept {
  assert(node.thread == &self && !node.needs_reset());
  node.parent = std::exchange(self.free_nodes, &node);
  ++self.free_node_count;
  poison(&node, sizeof node);
  // LeakSanitizer follows no poisoned pointer, and these keep their memory for the next scope.
  unpoison(&node.parent, sizeof(void*));
  unpoison(&node.extras, sizeof node.extras);
  unpoison(&node.failures, sizeof node.failures);
}

/// Puts a new node in the pool, which is empty.
void grow_node_pool(thread_state& self);

/// Takes back a closed node, on any thread.
void recycle(scope_node& node) noexcept;

}  // namespace taskscope::detail
