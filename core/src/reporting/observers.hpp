#pragma once

#include <atomic>
#include <memory>
#include <taskscope/observer.hpp>
#include <vector>

#include "model/scope_node.hpp"

namespace taskscope::detail {

/// The observers that were installed at one moment. It never changes.
struct observer_list {
  std::vector<std::shared_ptr<observer>> members;
};

/// How many observers are installed.
extern constinit std::atomic<unsigned> observer_count;

inline bool any_observer() noexcept { return observer_count.load(std::memory_order_relaxed) != 0; }

/// Gives a node that is being opened the current list, if there is one.
void attach_observers(scope_node& node);

template <class... Parameters, class... Arguments>
void notify(const scope_node& node, void (observer::*event)(const scope_view&, Parameters...),
            const Arguments&... arguments) noexcept {
  if (node.observers == nullptr) return;
  const scope_view view(node);
  for (const std::shared_ptr<observer>& member : node.observers->members) {
    try {
      ((*member).*event)(view, arguments...);
    } catch (...) {  // NOLINT(bugprone-empty-catch): watching must not change what happens
    }
  }
}

}  // namespace taskscope::detail
