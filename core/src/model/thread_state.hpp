#pragma once

// All that the library keeps for one thread. A state is never freed: when its thread exits it
// passes to the next new one, so a pointer to it can always be followed and its lock taken.

#include <atomic>
#include <concepts>
#include <cstdint>
#include <exception>
#include <forward_list>
#include <memory>
#include <optional>
#include <utility>

#include "model/alarm_book.hpp"
#include "model/frame.hpp"
#include "model/lane.hpp"
#include "model/record_heap.hpp"
#include "platform/biased_lock.hpp"
#include "platform/build_mode.hpp"
#include "platform/hints.hpp"
#include "scheduling/pace.hpp"

namespace taskscope::detail {

struct thread_state {
  /// Puts a lane on top of the list. The caller is this thread, and holds the lock.
  void link(lane& added) noexcept {
    added.id = ++last_id;
    added.above = nullptr;
    added.below = std::exchange(top, &added);
    added.below->above = &added;
  }

  void unlink(lane& removed) noexcept {
    if (rarely(finger == &removed)) finger = removed.below;
    removed.below->above = removed.above;
    (rarely(removed.above != nullptr) ? removed.above->below : top) = removed.below;
  }

  /// The lane with this id, or null if it has ended. The caller holds the lock.
  [[nodiscard]] lane* find(std::uint64_t id) noexcept;

  /// The innermost lane that is running a subtask, or null. For this thread.
  [[nodiscard]] const lane* running_lane() const noexcept;

  /// Whether `dispatcher` is the one that the thread is using now.
  [[nodiscard, gnu::always_inline]] bool has_dispatcher() const noexcept {
    return usually(dispatcher != nullptr) && usually(dispatcher->thread != nullptr);
  }

  /// The one that the thread is using now, if it can be found.
  [[nodiscard, gnu::always_inline]] bridge::dispatcher* current_dispatcher() const noexcept {
    return has_dispatcher() ? dispatcher : bridge::find_dispatcher();
  }

  [[nodiscard, gnu::always_inline]] place here() const noexcept {
    if (has_dispatcher()) [[likely]] {
      return {running, dispatcher->group, dispatcher->loop};
    }
    if (const bridge::dispatcher* found = bridge::find_dispatcher()) {
      return {running, found->depth.outermost ? nullptr : found->group, found->loop};
    }
    return {running, tbb::task::current_context(), nullptr};
  }

  [[nodiscard]] unsigned exceptions_in_flight() const noexcept {
    return portable ? static_cast<unsigned>(std::uncaught_exceptions()) : *uncaught;
  }

  [[nodiscard]] bool stack_is_nearly_full() const noexcept {
    // On a stack other than the thread's own the difference is huge, so nothing is refused.
    return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - stack_low < stack_margin;
  }

  // It guards the list of lanes, and most of what is in them.
  biased_lock lock;
  std::atomic<std::uint32_t> steps{0};  // forks and starts; how fast it rises guides thieves
  unsigned blocked = 0;                 // the depth of blocking() calls; written under the lock
  lane* top = &bottom;
  lane* finger = &bottom;     // where the last find() ended
  std::uint64_t last_id = 0;  // the high bits number the thread

  // A thief that is waiting for this thread to slow down, or for its next scope, will visit one
  // more station of the same arena, which then spawns no runner. Guarded by the lock, though the
  // thief may sign on without it.
  std::atomic<const bridge::dispatcher*> watcher{nullptr};  // the sender of its errand
  station* watched_station = nullptr;

  // For this thread only.
  alignas(cache_line) const frame* running = &root;
  bridge::dispatcher* dispatcher = nullptr;  // that of the `running` frame, if known
  const unsigned* uncaught = nullptr;        // the C++ runtime's count for this thread
  unsigned exceptions_at_wait = 0;           // in flight as the innermost wait for subtasks began
  std::uintptr_t stack_low = 0;
  std::uintptr_t stack_margin = 0;
  scope_node* free_nodes = nullptr;  // linked through `parent`
  unsigned free_node_count = 0;
  std::uint32_t steps_spent = 0;  // on waiting for a graph's sources
  record_heap heap;
  experience learnt;  // as a thief
  frame root;
  std::forward_list<std::optional<bridge::context>> spare_contexts;  // for call_in()
  bridge::isolated_context neutral;  // for code that no cancellation may cut short

  lane bottom;  // not a real lane: the list is never empty
  alarm_book alarms;

  // Counts the stations that have been left to the watcher, which may be waiting for the next one.
  alignas(cache_line) std::atomic<std::uint32_t> bell{0};
  std::atomic<const void*> rung_for{nullptr};  // that station's scope; only for prefetching

  // How long a thief waits before it visits. A hint that they leave for each other.
  alignas(cache_line) std::atomic<nanoseconds> patience{};

  thread_state* next_known = nullptr;  // every state ever made; constant
  thread_state* next_unused = nullptr;
};

/// Null until the thread first needs a state. Under this model it is read without a call. In return
/// all thread-local data of the module must fit in what glibc keeps in reserve for dlopen().
[[gnu::tls_model("initial-exec")]] extern thread_local constinit thread_state* current_thread;

/// A state that has been set aside for a thread about to start, which then cannot fail to get one.
struct return_thread_state {
  void operator()(thread_state* state) const noexcept;
};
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

/// Holds the calling thread's own lock.
class owner_guard {
 public:
  [[gnu::always_inline]] explicit owner_guard(thread_state& self) noexcept
      : held_(self.lock.lock_as_owner()) {}
  owner_guard(const owner_guard&) = delete;
  ~owner_guard() { biased_lock::unlock(held_); }

 private:
  biased_lock::ticket held_;
};

/// Holds any thread's lock. Nobody holds two at once, and no hook or callback runs under one.
class thread_guard {
 public:
  /// `self` is the caller's own state, or null if it has none.
  [[gnu::always_inline]] explicit thread_guard(thread_state& target,
                                               const thread_state* self = current_thread) noexcept
      : target_(&target), held_(target.lock.lock(&target == self)) {}
  thread_guard(const thread_guard&) = delete;
  ~thread_guard() { biased_lock::unlock(held_); }

  /// Calls `fn` without the lock.
  template <std::invocable F>
  void unlocked(F fn) noexcept {
    biased_lock::unlock(held_);
    fn();
    held_ = target_->lock.lock(target_ == current_thread);
  }

  /// Lets go of this lock, and then takes that of `target`.
  void move_to(thread_state& target) noexcept {
    unlocked([&] { target_ = &target; });
  }

  /// Returns, holding the lock, once `pins` is 0. Pins are only added under this lock.
  void wait_for_zero(const std::atomic<unsigned>& pins) noexcept {
    // Acquire: whoever took the last pin out (release) has finished with the object.
    const auto is_zero = [&] { return pins.load(std::memory_order_acquire) == 0; };
    while (!is_zero()) [[unlikely]] {
      unlocked([&] { spin_until(is_zero); });
    }
  }

 private:
  thread_state* target_;
  biased_lock::ticket held_;
};

}  // namespace taskscope::detail
