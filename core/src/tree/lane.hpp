#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "os/hints.hpp"
#include "os/time.hpp"
#include "task/failure.hpp"
#include "task/subtask_queue.hpp"
#include "tree/cancel_scope.hpp"
#include "tree/frame.hpp"
#include "tree/tree_link.hpp"

namespace taskscope::detail {

struct scope_node;

/// A place where one thread runs one scope's subtasks, one after another. The scope has one on its
/// owner's thread, and each helper has another. Unless a field says otherwise, only the lane's
/// thread writes it, under that thread's lock.
struct lane {
  lane(tree_link& holder, scope_node& of, cancel_scope& same) noexcept
      : source(same, holder, audience::subtasks),
        link(holder),
        scope(of),
        task{.canceller = &source,
             .enclosing = &same,
             .uncancelled = true,
             .in_domain = true,
             .shares_offers = true} {}

  [[nodiscard]] bool is_helper() const noexcept { return link.kind == link_kind::helper; }
  [[nodiscard]] bool is_running() const noexcept { return floor != nullptr; }
  [[nodiscard]] thread_state& thread() const noexcept { return *link.thread; }

  /// The tag that its subtasks run under.
  [[nodiscard]] bridge::tag isolation() const noexcept {
    return make_tag(bridge::tag_kind::subtasks, link.id);
  }

  // Written with every subtask, and so kept apart from what helpers read with each of theirs.
  alignas(cache_line) subtask_queue queue;  // any thread that holds the lock may change it
  // The top of the thread's list when the running subtask began; null if none is running.
  tree_link* floor = nullptr;
  std::atomic<const subtask_record*> current{nullptr};  // only compared: it may have been freed
  std::atomic<std::size_t> finished{0};                 // written without the lock
  bool has_waiting_joiner = false;  // who wants to hear when it stops, blocks or goes on
  bool is_depth_first = false;      // its own subtasks have forked, and the queue is newest first
  cancel_source source;             // the running subtask's

  tree_link& link;
  scope_node& scope;
  frame task;                     // what its subtasks run in
  steal_point* offers = nullptr;  // `task.inherited->offers`, which is on the same thread

  // For this thread only.
  std::optional<failure> thrown;           // by the running subtask
  const subtask_record* sample = nullptr;  // the subtask to time
  std::optional<nanoseconds> sample_time;  // how long its body took
};

}  // namespace taskscope::detail
