#pragma once

#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <taskscope/detail/scope_base.hpp>

#include "os/hints.hpp"
#include "tree/cancel_scope.hpp"
#include "tree/lane.hpp"
#include "tree/steal_point.hpp"
#include "tree/thread_state.hpp"
#include "tree/wake_signal.hpp"

namespace taskscope::detail {

class arena_access;
class hook_turn;
class own_threads;
struct scope_extras;

inline constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

/// How much besides the queue is involved in a fork or a success. The hot paths are compiled once
/// for each grade.
enum class grade : std::uint8_t {
  plain,   // nothing
  hooked,  // the joiner
  full,    // rules of its own, or an observer
};

/// The options that say where and when subtasks run.
struct scope_rules {
  /// Whether a helper may keep subtasks in a queue of its own.
  [[nodiscard]] bool has_free_queues() const noexcept {
    return max_concurrency == 0 && threads == nullptr;
  }

  /// Whether the owner may run subtasks straight from the queue.
  [[nodiscard]] bool is_unrestricted() const noexcept {
    return has_free_queues() && arena == nullptr;
  }

  std::size_t max_concurrency = 0;
  std::size_t max_pending = 0;
  bool any_task_may_fork = false;
  own_threads* threads = nullptr;
  arena_access* arena = nullptr;  // from options
  // The arena that it was opened in, if threads from elsewhere may have to offer its subtasks
  // there.
  tbb::task_arena* home_arena = nullptr;
};

inline constexpr scope_rules default_rules;

/// A scope, as the engine sees it. Nodes are pooled, and between uses hold the values given here.
struct scope_node : cancel_scope {
  scope_node() noexcept : cancel_scope(link_kind::scope) {}

  [[nodiscard]] const lineage& line() const noexcept { return *own_lane.task.inherited; }

  [[nodiscard]] bool has_own_steal_point() const noexcept { return !own_lane.task.is_nested; }

  // A scope is done when its own queue is empty and nobody holds it.

  /// Keeps join() from ending. The caller holds the thread's lock, or knows of another hold.
  void hold() noexcept { holds_.fetch_add(1, std::memory_order_relaxed); }

  /// The same for an outsider, under that lock. It fails once the owner has seen the scope done.
  [[nodiscard]] bool try_hold() noexcept {
    assert(thread->lock.is_locked());
    if (!is_live() || sealed_) return false;
    hold();
    return true;
  }

  /// Gives up a hold, after which the scope may be gone.
  void release() noexcept {
    wake_signal::delivery wake;
    {
      const thread_guard guard(*thread);
      wake = release_locked();
    }
    wake.deliver();
  }

  wake_signal::delivery release_locked() noexcept {
    assert(thread->lock.is_locked());
    return holds_.fetch_sub(1, std::memory_order_relaxed) == 1 ? signal.begin_raise()
                                                               : wake_signal::delivery{};
  }

  /// Without the thread's lock it is only a hint.
  [[nodiscard]] std::size_t holds() const noexcept {
    return holds_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] bool is_done() const noexcept {
    assert(thread->lock.is_locked());
    return usually(own_lane.queue.empty()) && usually(holds() == 0);
  }

  /// Refuses outsiders from now on.
  void seal() noexcept {
    assert(is_done());
    sealed_ = true;
    mark_for_reset();
  }

  // Under max_concurrency, each lane at work has one of the scope's slots. The thread's lock guards
  // them.

  [[nodiscard]] bool has_free_slot() const noexcept {
    return rules->max_concurrency == 0 || slots_taken_ < rules->max_concurrency;
  }

  void take_slot() noexcept {
    assert(thread->lock.is_locked() && has_free_slot());
    if (rules->max_concurrency != 0) ++slots_taken_;
  }

  void return_slot() noexcept {
    assert(thread->lock.is_locked() && slots_taken_ != 0);
    --slots_taken_;
  }

  /// Starts to fetch the thread's lock, and the lines that helpers and the joiner use under it.
  void prefetch_locked() const noexcept {
    prefetch_for_writing(&thread->lock);
    prefetch_for_writing(&own_lane.queue);
    prefetch_for_writing(&guests);
    prefetch_for_writing(&holds_);
  }

  /// The same for a thief, and for all that a visit uses. The node may be gone.
  static void prefetch_for_visit(const void* address) noexcept {
    const auto* const node = static_cast<const scope_node*>(address);
    prefetch_for_writing(&node->own_lane.queue);
    prefetch_for_writing(&node->guests);
    prefetch_for_writing(&node->holds_);
    __builtin_prefetch(&node->thread);
    __builtin_prefetch(&node->cancellation);
    __builtin_prefetch(&node->joiner);
    __builtin_prefetch(&node->own_lane.task);
    __builtin_prefetch(&node->own_lane.offers);
  }

  void reset() noexcept {
    cancel_scope::reset();
    rules = &default_rules;
    hook_source = nullptr;
    turn = nullptr;
    room_until = 0;
    own_lane.is_depth_first = false;
    sealed_ = false;
    signal.take();
    finished_elsewhere.store(0, std::memory_order_relaxed);
  }

  // Read with every subtask, on every thread. The first three are set by every open.
  alignas(cache_line) void* joiner = nullptr;
  const joiner_ops* hooks = nullptr;
  grade level = grade::full;
  const scope_rules* rules = &default_rules;
  cancel_source* hook_source = nullptr;  // set if its hooks run one at a time
  hook_turn* turn = nullptr;             // set then too, and if other tasks may call on_fork()
  std::atomic<unsigned> waiting_for_hooks{0};  // threads asleep until it is their hook's turn
  std::shared_ptr<scope_extras> extras;        // made when first needed, and then kept

  lane own_lane{*this, *this, *this};
  std::atomic<std::size_t> forked{0};
  std::uintptr_t owner_stack = 0;  // the stack_position() of the last call known to be the owner's
  std::size_t room_until = 0;  // under max_pending, the owner may fork below this index unchecked

  // Written by other threads.
  alignas(cache_line) wake_signal signal;  // for the joiner
  std::atomic<std::size_t> finished_elsewhere{0};
  std::atomic<bool> wants_room{false};  // the owner is waiting at max_pending

 private:
  std::atomic<std::size_t> holds_{0};  // helpers, and threads on their way to be one
  std::size_t slots_taken_ = 0;
  bool sealed_ = false;
};

}  // namespace taskscope::detail
