#pragma once

// Where a scope's work goes on in another thread's list. Guests live on the stack.

#include <exception>

#include "os/intrusive_list.hpp"
#include "tree/lane.hpp"
#include "tree/scope_node.hpp"
#include "tree/steal_point.hpp"

namespace taskscope::detail {

struct guest : tree_link, list_member<guest> {
  guest(link_kind role, thread_state& here, cancel_scope& of, const lineage& from) noexcept
      : tree_link(role), scope(of), spares(from.spares) {
    thread = &here;
  }

  /// Enters the scope's guests, and then this thread's list, unless it has done so.
  void attach() noexcept;

  /// The first half of attach(), for a caller that holds the lock of the scope's thread anyway.
  void enlist() noexcept;

  /// Leaves this thread's list.
  void unlink() noexcept;

  /// Then leaves the scope's guests. `guard` holds the lock of the scope's thread.
  void delist(thread_guard& guard) noexcept;

  /// Both, if it is attached.
  void detach() noexcept {
    if (rarely(linked_)) unlink_and_delist();
  }

  cancel_scope& scope;
  spare_demand* const spares;  // of its tree; null if it is in a within() outside any scope
  pin_count pins;              // walks that have let go of the scope's lock to visit this guest

 private:
  void unlink_and_delist() noexcept;

  bool enlisted_ = false;
  bool linked_ = false;
};

/// A guest that runs subtasks.
struct helper : guest {
  helper(thread_state& here, scope_node& of) noexcept;

  lineage own_lineage;
  steal_point own_offers;
  lane own_lane;

  // Set on a thread that may end a subtask but not run it, because each gets a thread of its own.
  // If the error is not null, starting that thread failed.
  const std::exception_ptr* refusal = nullptr;
};

/// The link's lane, or null if it runs no subtasks.
inline lane* lane_of(tree_link& link) noexcept {
  if (link.kind == link_kind::scope) return &static_cast<scope_node&>(link).own_lane;
  return link.kind == link_kind::helper ? &static_cast<helper&>(link).own_lane : nullptr;
}

/// The link as a scope or a call of within(), or null if it is neither.
inline cancel_scope* scope_of(tree_link& link) noexcept {
  return link.kind <= link_kind::region ? static_cast<cancel_scope*>(&link) : nullptr;
}

/// Whether the thread is somewhere inside a subtask or a hook. For that thread.
bool is_in_subtask(const thread_state& self) noexcept;

}  // namespace taskscope::detail
