#include "model/node_pool.hpp"

#include <mutex>

namespace taskscope::detail {
namespace {

// Nodes that were closed in another arena than their runner is queued in. Each is deleted once some
// thread has picked its runner up. They are linked through `parent`.
constinit spin_lock stranded_lock;
constinit scope_node* stranded = nullptr;

void strand(scope_node& node) noexcept {
  const std::lock_guard lock(stranded_lock);
  for (scope_node** link = &stranded; *link != nullptr;) {
    if ((*link)->own_station.runner.is_queued()) {
      link = &(*link)->parent;
    } else {
      delete std::exchange(*link, (*link)->parent);
    }
  }
  node.parent = std::exchange(stranded, &node);
}

}  // namespace

[[gnu::noinline]] void recycle(scope_node& node) noexcept {
  thread_state* const self = current_thread;
  node.clean();
  if (node.own_station.runner.is_queued()) {
    strand(node);
  } else if (has_room_for_node(self)) {
    keep(node, self);
  } else {
    delete &node;
  }
}

}  // namespace taskscope::detail
