#pragma once

// How work is offered to TBB's threads: a task in a task_group, which asks the thread that picks it
// up to come and steal.

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>

#include "os/intrusive_list.hpp"
#include "tbb/bridge.hpp"

namespace taskscope::detail {

struct thread_state;

/// Where a thief is asked to look. The work may be gone by then, so it is named by an id.
struct steal_request {
  void (*serve)(const steal_request& self) noexcept;
  thread_state* victim;
  std::uint64_t id;   // of the lowest lane of a steal point
  const void* scope;  // only for prefetching
  bridge::seat seat;  // the victim's, if the request travels in that seat's arena; else null
  // Whether the steal point counts on this request. At most one does; others just bring helpers.
  bool is_awaited = true;
  // Its runner was recalled just as this thread took it, and the victim is waiting for that to end.
  bool was_recalled = false;
};

/// Puts the request in the shared queue of an arena that admits_workers(); null is this thread's.
/// If memory is short it is lost, and the subtasks are left to their owner.
void enqueue(const steal_request& request, tbb::task_arena* arena = nullptr) noexcept;

/// A task_group that holds at most one task at a time. A scope borrows it to offer its work, and a
/// thief to bring in others.
class runner : public list_member<runner> {
 public:
  /// Puts the task in this thread's deque. `here` is the current_seat().
  void spawn(const steal_request& request, bridge::seat here) noexcept;

  /// Takes the task back, and returns true, unless a thread has started it or the caller has since
  /// gone to another arena. For the thread that spawned it, which runs no other task meanwhile.
  bool recall() noexcept;

  /// Cancels the group's context, so that TBB drops the task.
  void cancel() noexcept { group_.cancel(); }

 private:
  friend class runner_pool;
  class task;

  // Whoever first moves it on from `queued` decides whether the request is served.
  enum class stage : std::uint8_t { queued, started, recalled };

  [[nodiscard]] bridge::tag isolation() const noexcept {
    return make_tag(bridge::tag_kind::runner, reinterpret_cast<std::uintptr_t>(this));
  }

  void wait() noexcept;

  bridge::context context_{bridge::context::isolated};
  tbb::task_group group_{context_};
  steal_request request_{};  // published by `stage_`
  bridge::seat spawned_at_ = nullptr;
  std::thread::id spawned_by_;
  std::atomic<stage> stage_{stage::recalled};
  std::atomic<bool> has_task_{false};  // queued or running
};

/// One thread's runners. A thief works inside the runner's task, and may stay long after the scope
/// has closed. So a scope only borrows its group, and never waits for a task that has started.
class runner_pool {
 public:
  /// Null if memory has run out.
  [[nodiscard]] runner* acquire() noexcept;

  /// The runner's task may still be queued or running.
  void release(runner& used) noexcept;

 private:
  intrusive_list<runner> idle_;
  intrusive_list<runner> busy_;  // longest unchecked first
  std::size_t idle_count_ = 0;
};

}  // namespace taskscope::detail
