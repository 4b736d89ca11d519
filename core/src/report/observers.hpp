#pragma once

#include <atomic>
#include <memory>
#include <taskscope/observer.hpp>
#include <vector>

#include "tree/cancel_scope.hpp"

namespace taskscope::detail {

/// The observers that were installed at one moment. It never changes.
struct observer_list {
  std::vector<std::shared_ptr<observer>> members;
};

/// How many observers are installed.
extern constinit std::atomic<unsigned> observer_count;

inline bool any_observer() noexcept { return observer_count.load(std::memory_order_relaxed) != 0; }

/// Gives a scope that is being opened, and has its details, the current list if there is one.
void attach_observers(cancel_scope& node);

template <class... Parameters, class... Arguments>
void notify(const cancel_scope& node, void (observer::*event)(const scope_view&, Parameters...),
            const Arguments&... arguments) noexcept {
  if (node.observers() == nullptr) return;
  const scope_view view(node);
  for (const std::shared_ptr<observer>& member : node.observers()->members) {
    try {
      ((*member).*event)(view, arguments...);
    } catch (...) {  // NOLINT(bugprone-empty-catch): watching must not change what happens
    }
  }
}

/// Tells the observers of the scope's cancellation, unless they have been told.
void report_cancellation(cancel_scope& node) noexcept;

}  // namespace taskscope::detail
