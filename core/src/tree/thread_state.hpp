#pragma once

// All that the library keeps for one thread. A state is never freed: when its thread exits it
// passes to the next new one, so a pointer to it can always be followed and its lock taken.

#include <atomic>
#include <cassert>
#include <concepts>
#include <cstdint>
#include <exception>
#include <memory>
#include <set>
#include <utility>

#include "os/alarm.hpp"
#include "os/biased_lock.hpp"
#include "os/hints.hpp"
#include "task/record_heap.hpp"
#include "tbb/context_pool.hpp"
#include "tbb/runner.hpp"
#include "tree/frame.hpp"
#include "tree/tree_link.hpp"

namespace taskscope::detail {

struct scope_node;
class turn_holder;

/// The deadlines of one thread's open scopes, guarded by its lock. The timer knows only when to
/// visit the thread next, and is told only of a deadline before that, so most scopes never touch
/// it.
struct deadline_book {
  using entry_set = std::set<std::pair<instant, cancel_scope*>>;

  entry_set entries;
  entry_set::node_type spare_entry;  // saves an allocation for each scope
  instant next_visit = never;        // the timer will come by then
  alarm visit;
};

/// How thieves and their victim arrange the next visit. sched/steal_backoff.hpp explains it.
struct watch_board {
  // A thief that is watching this thread has promised to visit one more steal point of this seat.
  // Both are guarded by the thread's lock, though a thief may sign on without it.
  std::atomic<bridge::seat> watched_seat{nullptr};
  std::uint64_t promised_id = 0;  // that steal point's, or 0

  alignas(cache_line) std::atomic<std::uint32_t> offers{0};  // counts those left to a watcher
  std::atomic<const void*> offered_scope{nullptr};           // the last one's; only for prefetching

  // How long a thief waits before it visits. A hint that they leave for each other.
  alignas(cache_line) std::atomic<nanoseconds> delay{};
};

struct thread_state {
  /// Puts a link on top of the list. The caller is this thread.
  void link(tree_link& added) noexcept {
    assert(lock.is_locked() && added.thread == this);
    added.id = ++last_id;
    added.above = nullptr;
    added.below = std::exchange(top, &added);
    added.below->above = &added;
  }

  void unlink(tree_link& removed) noexcept {
    assert(lock.is_locked());
    if (rarely(finger == &removed)) finger = removed.below;
    removed.below->above = removed.above;
    (rarely(removed.above != nullptr) ? removed.above->below : top) = removed.below;
  }

  /// An id that no link will have. For this thread.
  [[nodiscard]] std::uint64_t reserve_id() noexcept {
    const biased_guard guard(lock, true);
    return ++last_id;
  }

  /// The link with this id, or null if it has ended. The caller holds the lock.
  [[nodiscard]] tree_link* find(std::uint64_t id) noexcept;

  /// For this thread, which it makes a member of TBB.
  [[nodiscard, gnu::always_inline]] place here() const noexcept {
    bridge::context* const group = tbb::task::current_context();
    return {running, group};
  }

  [[nodiscard]] unsigned exceptions_in_flight() const noexcept {
#ifdef __GLIBCXX__
    return *uncaught;
#else
    return static_cast<unsigned>(std::uncaught_exceptions());
#endif
  }

  /// Whether an exception is unwinding the running task. One that is unwinding a joiner beneath it
  /// does not count, or what a subtask reports would depend on which thread runs it.
  [[nodiscard]] bool is_unwinding() const noexcept {
    return exceptions_in_flight() > exceptions_beneath;
  }

  /// The coarse time. For this thread.
  instant read_clock() noexcept { return last_clock_reading = os::coarse_now(); }

  [[nodiscard]] bool stack_is_nearly_full() const noexcept {
    // On a stack other than the thread's own the difference is huge, so nothing is refused.
    return stack_position() - stack_low < stack_margin;
  }

  // It guards the list of links, and most of what is in them.
  biased_lock lock;
  std::atomic<std::uint32_t> steps{0};  // forks and starts; how fast it rises guides thieves
  unsigned blocked = 0;                 // the depth of blocking_guards; written under the lock
  tree_link* top = &bottom;
  tree_link* finger = &bottom;  // where the last find() ended
  std::uint64_t last_id = 0;    // the high bits number the thread
  // Set on a spare thread or a factory's. It changes only
  // while the list is empty.
  bool has_private_arena = false;

  // For this thread only.
  alignas(cache_line) const frame* running = &root;
  turn_holder* holder = nullptr;       // set while it is a spare thread, or a service's
  const unsigned* uncaught = nullptr;  // the C++ runtime's count for this thread
  unsigned exceptions_beneath = 0;     // in flight as it began to run subtasks, or to wait for them
  instant last_clock_reading{};
  std::uintptr_t stack_low = 0;
  std::uintptr_t stack_margin = 0;
  scope_node* free_nodes = nullptr;  // linked through `parent`
  unsigned free_node_count = 0;
  void (*free_nodes_at_exit)(thread_state&) noexcept = nullptr;
  std::uint32_t steps_spent = 0;  // on waiting for a graph's sources
  record_heap heap;
  frame root;
  frame_life* free_lives = nullptr;
  context_pool contexts;
  runner_pool runners;
  std::atomic<std::uint32_t> requests_served{0};  // as a thief; for tests

  tree_link bottom{link_kind::listener};  // not a real link: the list is never empty
  deadline_book deadlines;
  alignas(cache_line) watch_board watch;

  thread_state* next_known = nullptr;  // every state ever made; constant
  thread_state* next_unused = nullptr;
};

/// Null until the thread first needs a state. Under this model it is read without a call. In return
/// all thread-local data of the module must fit in what glibc keeps in reserve for dlopen().
[[gnu::tls_model("initial-exec")]] extern thread_local constinit thread_state* current_thread;

struct return_thread_state {
  void operator()(thread_state* state) const noexcept;
};

/// A state that has been set aside for a thread about to start, which then cannot fail to get one.
using thread_state_lease = std::unique_ptr<thread_state, return_thread_state>;
[[nodiscard]] thread_state_lease lease_thread_state();

/// This thread's state; the leased one if it has none yet.
thread_state& adopt(thread_state_lease lease) noexcept;

thread_state& make_this_thread();

[[gnu::always_inline]] inline thread_state& this_thread() {
  thread_state* const self = current_thread;
  return usually(self != nullptr) ? *self : make_this_thread();
}

/// Null if memory has run out.
thread_state* try_this_thread() noexcept;

/// The head of the list of all states.
thread_state* first_known_thread() noexcept;

/// A kernel fence that takes the bias from every thread's lock, for one who will visit many.
void fence_for_all_threads() noexcept;

/// Holds the calling thread's own lock.
class owner_guard : biased_guard {
 public:
  [[gnu::always_inline]] explicit owner_guard(thread_state& self) noexcept
      : biased_guard(self.lock, true) {
    assert(&self == current_thread);
  }
};

/// Holds any thread's lock. Nobody holds two at once, and no hook or callback runs under one.
class thread_guard {
 public:
  /// `self` is the caller's own state, or null if it has none.
  [[gnu::always_inline]] explicit thread_guard(thread_state& target,
                                               const thread_state* self = current_thread) noexcept
      : target_(&target), held_(target.lock.lock(&target == self)) {}

  /// For a walk that will visit every thread of a tree.
  thread_guard(thread_state& target, biased_lock::fence_function fence) noexcept
      : target_(&target), fence_(fence), held_(lock()) {}

  thread_guard(const thread_guard&) = delete;
  ~thread_guard() { biased_lock::unlock(held_); }

  /// Calls `fn` without the lock.
  template <std::invocable F>
  void unlocked(F fn) noexcept {
    biased_lock::unlock(held_);
    fn();
    held_ = lock();
  }

  /// Lets go of this lock, and then takes that of `target`.
  void move_to(thread_state& target) noexcept {
    unlocked([&] { target_ = &target; });
  }

  /// Returns, holding the lock, once there are no pins. They are only added under this lock.
  void wait_for_zero(const pin_count& pins) noexcept {
    while (!pins.is_zero()) [[unlikely]] {
      unlocked([&] { spin_until([&] { return pins.is_zero(); }); });
    }
  }

 private:
  biased_lock::ticket lock() noexcept {
    return target_->lock.lock(target_ == current_thread, fence_);
  }

  thread_state* target_;
  biased_lock::fence_function fence_ = os::fence_other_threads;
  biased_lock::ticket held_;
};

}  // namespace taskscope::detail
