#pragma once

// Cancelling a tree.
//
// A canceller sets the scope's flag, then cancels its TBB context, and then walks down the tree,
// where every node copies from its parent. An opener links its node and copies from the parent
// under the same lock that the walk takes. So either the walk finds the node, or the node finds the
// flag: no cancellation is lost. The flag comes before the context, so a subtask whose TBB
// algorithm was cut short always finds its scope cancelled when it ends.
//
// Deadlines and TBB groups have no canceller until the timer wakes. Code that only asks uses
// looks_cancelled(), which runs no callback. Code that decides something calls settle() first.

#include <taskscope/errors.hpp>

#include "model/cause.hpp"
#include "model/scope_node.hpp"

namespace taskscope::detail {

/// Sets the flag of one node, and returns whether this call did. Its own deadline, if that has
/// passed, takes the place of `why`. Unless the node has no children yet, or a walk is under
/// way, spread() must follow.
bool flag(scope_node& node, cause why) noexcept;

/// Carries a node's cancellation and deadline down the tree, and stops the tokens there. The caller
/// keeps the node from closing.
void spread(scope_node& node) noexcept;

/// Cancels one subtask of the scope, if it is running. The caller keeps the scope from closing.
void cancel_running(scope_node& scope, const subtask_record& record) noexcept;

/// The rest of follow_parent(). For a node with a reserve it may set an alarm.
void copy_from_parent(scope_node& node) noexcept;

/// Copies the cancellation and deadline of `from`, the lane that the node inherits from. The caller
/// holds the lock of the node's thread.
[[gnu::always_inline]] inline void follow_parent(scope_node& node, const lane* from) noexcept {
  if (from != nullptr && (from->scope->exposed.load(std::memory_order_acquire) ||
                          from->withdrawn.load(std::memory_order_acquire))) [[unlikely]] {
    copy_from_parent(node);
  }
}

/// Carries out the cancellation of a node that looks_cancelled().
void carry_out(scope_node& node) noexcept;

/// Whether the node is cancelled; if so, its flag is set. The caller keeps it from closing.
[[gnu::always_inline]] inline bool settle(scope_node& node) noexcept {
  if (!node.looks_cancelled()) [[likely]] {
    return false;
  }
  carry_out(node);
  return true;
}

/// Cancels a node, unless an earlier cause is due. The caller keeps it from closing.
void cancel(scope_node& node, cancel_reason reason) noexcept;

/// Keeps a node from ending, for a thread that is not part of its work.
class pin {
 public:
  /// The caller holds the lock of the node's thread, and has seen that it is_live().
  explicit pin(scope_node& node) noexcept : node_(node) {
    node.pins.fetch_add(1, std::memory_order_relaxed);
  }
  pin(const pin&) = delete;
  // Release: the owner (acquire, in join) may then reuse the node.
  ~pin() { node_.pins.fetch_sub(1, std::memory_order_release); }

 private:
  scope_node& node_;
};

/// As cancel(), for any thread that knows the node has not been destroyed.
void cancel_from_outside(scope_node& node, cancel_reason reason) noexcept;

/// The reason to give a task in `where`, which looks_cancelled(). It changes nothing.
cancel_reason apparent_reason(const lane& where) noexcept;

/// Tells the observers of the node's cancellation, unless they have been told.
void report_cancellation(scope_node& node) noexcept;

}  // namespace taskscope::detail
