#pragma once

// The tree of scopes has no child pointers. Each thread keeps what it has open in a list, oldest at
// the bottom, so whatever a running subtask opens lies above that subtask's scope. Where work has
// moved to another thread, it begins there with a *guest*, which the scope lists too. Those two
// kinds of list are the whole tree. Cancelling, helping and snapshots all walk it.

#include <atomic>
#include <cstdint>

namespace taskscope::detail {

struct thread_state;

enum class link_kind : std::uint8_t {
  scope,     // a scope_node
  region,    // a cancel_scope alone: a call of within()
  listener,  // a wait, or a call of interruptible()
  // These two are guests.
  helper,     // runs subtasks that it took from another thread
  inheritor,  // the body of inherit(), or an on_fork() hook
};

/// An entry in a thread's list. The thread writes it, under its own lock.
struct tree_link {
  explicit tree_link(link_kind of) noexcept : kind(of) {}
  tree_link(const tree_link&) = delete;

  [[nodiscard]] bool is_guest() const noexcept { return kind >= link_kind::helper; }

  tree_link* below = nullptr;
  tree_link* above = nullptr;
  thread_state* thread = nullptr;
  std::uint64_t id = 0;  // unique in the process, and rising up the list
  const link_kind kind;
  // The depth of the blocking_guard that has counted the thread as blocked in this link's tree, or
  // 0. For the thread only.
  unsigned blocked_at = 0;
};

/// Keeps a link from ending while another thread works on it without the lock.
class pin_count {
 public:
  /// The caller holds the lock that the link's end takes, or another pin.
  void add() noexcept { count_.fetch_add(1, std::memory_order_relaxed); }

  // Release and acquire: whoever sees zero sees all that the pins' holders did.
  void remove() noexcept { count_.fetch_sub(1, std::memory_order_release); }
  [[nodiscard]] bool is_zero() const noexcept {
    return count_.load(std::memory_order_acquire) == 0;
  }

 private:
  std::atomic<unsigned> count_{0};
};

}  // namespace taskscope::detail
