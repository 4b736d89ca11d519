#include "tree/node_pool.hpp"

namespace taskscope::detail {
namespace {

void empty_pool(thread_state& self) noexcept {
  while (self.free_nodes != nullptr) delete &pop_node(self);
}

}  // namespace

[[gnu::noinline]] void grow_node_pool(thread_state& self) {
  self.free_nodes_at_exit = empty_pool;
  auto& node = *new scope_node;
  node.thread = &self;
  push_node(self, node);
}

[[gnu::noinline]] void recycle(scope_node& node) noexcept {
  if (node.thread == current_thread && has_room_for_node(*node.thread)) {
    node.reset();
    push_node(*node.thread, node);
  } else {
    delete &node;
  }
}

}  // namespace taskscope::detail
