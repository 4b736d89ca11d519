#pragma once

// Each thread keeps a few scope nodes, each with its TBB context and task_group ready.

#include "model/scope_node.hpp"
#include "model/thread_state.hpp"

namespace taskscope::detail {

[[gnu::always_inline]] inline scope_node& take_node(thread_state& self) {
  scope_node* node = self.free_nodes;
  if (node == nullptr) [[unlikely]] {
    return *new scope_node;
  }
  unpoison(node, sizeof(scope_node));
  self.free_nodes = node->parent;
  --self.free_node_count;
  return *node;
}

[[gnu::always_inline]] inline bool has_room_for_node(const thread_state* self) noexcept {
  constexpr unsigned most_kept = 128;
  return self != nullptr && self->free_node_count != most_kept;
}

/// Puts a clean node in the pool.
[[gnu::always_inline]] inline void keep(scope_node& node, thread_state* self) noexcept {
  node.parent = std::exchange(self->free_nodes, &node);
  ++self->free_node_count;
  poison(&node, sizeof(scope_node));
  // LeakSanitizer follows no poisoned pointer, and these keep their memory for the next scope.
  unpoison(&node.parent, sizeof(void*));
  unpoison(&node.name, sizeof node.name);
  unpoison(&node.failures, sizeof node.failures);
}

/// Takes back a closed node, on any thread.
void recycle(scope_node& node) noexcept;

inline void trim_nodes(thread_state& self) noexcept {
  while (self.free_nodes != nullptr) delete &take_node(self);
}

}  // namespace taskscope::detail
