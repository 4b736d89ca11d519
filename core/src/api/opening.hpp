#pragma once

// The steps of opening that a scope and a call of within() share, in their order.

#include <taskscope/options.hpp>

#include "cancel/cancellation.hpp"
#include "cancel/listener.hpp"
#include "tree/cancel_scope.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

[[gnu::always_inline]] inline void begin_opening(cancel_scope& node, place where,
                                                 call_site site) noexcept {
  node.opened_at.top = where.top;
  node.opened_at.group = where.group;
  node.site = site;
  node.enter(scope_phase::open);
}

/// `opener` is the frame, or the surroundings(), of the place where it is opened.
[[gnu::always_inline]] inline void descend_from(cancel_scope& node, const frame& opener) noexcept {
  node.parent = opener.enclosing;
  node.inherits_from = opener.canceller;
  node.cancellation.begin(hosts_for(opener, node.own_host, node));
}

/// Gives the node its name and observers. `settings` may be null.
/// @throws nesting_error if the thread's stack is nearly used up.
void fill_details(cancel_scope& node, scope_details& details, options* settings);

/// From here on other threads can see the node, and it must be closed.
[[gnu::always_inline]] inline void enter_tree(thread_state& self, cancel_scope& node) noexcept {
  const owner_guard guard(self);
  self.link(node);
  follow_parent(node);
}

/// For a node with details: tells the observers, and connects its deadline and stop token.
void activate(cancel_scope& node, const options* settings);

}  // namespace taskscope::detail
