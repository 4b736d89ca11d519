#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "model/failure.hpp"
#include "model/frame.hpp"
#include "model/stop_slot.hpp"
#include "model/subtask_queue.hpp"
#include "platform/clock.hpp"
#include "platform/hints.hpp"

namespace taskscope::detail {

struct thread_state;

enum class lane_kind : std::uint8_t {
  // A scope_node is one of these:
  scope,
  region,   // a call of within()
  sleeper,  // a call of sleep_until() or interruptible()
  // A guest is one of these:
  helper,  // runs subtasks that it took from another lane
  heir,    // the body of inherit()
};

/// A place where one thread runs one scope's subtasks, one after another. A scope is itself the
/// lane on its owner's thread; every other thread that helps it is a guest.
///
/// Each thread keeps its lanes in a list, oldest at the bottom. What a running subtask opens lies
/// above its lane's floor, so these lists and each scope's guests make up the whole tree.
/// A field is written only by the lane's thread, under that thread's lock, unless it says
/// otherwise.
struct lane {
  // Written with every subtask, and so kept apart from what guests read with each of theirs.
  alignas(cache_line) subtask_queue queue;  // any thread that holds the lock may change it
  lane* below = nullptr;
  lane* above = nullptr;
  // The top of the list when the running subtask began; null if none is running. Regions and heirs
  // are their own floor.
  lane* floor = nullptr;
  std::atomic<const subtask_record*> current{nullptr};  // only compared: it may have been freed
  std::atomic<bool> withdrawn{false};  // `current` was cancelled through its handle
  bool watched = false;                // a joiner is waiting in TBB under this lane's tag
  unsigned exceptions_beneath = 0;     // in flight as it began to run subtasks; for this thread

  alignas(cache_line) thread_state* thread = nullptr;
  scope_node* scope = nullptr;
  std::uint64_t id = 0;  // unique in the process, and rising up the list
  lane_kind kind = lane_kind::scope;
  frame task;  // what its subtasks run in

  // Where its queue is offered: `task.inherited->outlet`. For a lane that has_subtasks(), that is
  // on the same thread.
  station* outlet = nullptr;
  std::atomic<std::size_t> finished{0};  // written without the lock
  stop_slot stop;                        // the running subtask's
  std::optional<failure> thrown;         // by the running subtask; for this thread only

  // For this thread only: the subtask to time, and how long its body took.
  const subtask_record* sample = nullptr;
  std::optional<nanoseconds> sample_time;

  [[nodiscard]] bool is_guest() const noexcept { return kind >= lane_kind::helper; }
  [[nodiscard]] bool has_subtasks() const noexcept {
    return kind == lane_kind::scope || kind == lane_kind::helper;
  }

  /// The tag that its subtasks run under. No address has the top bit.
  [[nodiscard]] bridge::tag isolation() const noexcept { return id | bridge::tag{1} << 63; }
};

/// Adds to a counter that only one thread writes.
template <std::integral T>
[[gnu::always_inline]] inline void count_up(std::atomic<T>& counter) noexcept {
  counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

}  // namespace taskscope::detail
