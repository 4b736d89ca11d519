#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <taskscope/detail/scope_base.hpp>
#include <taskscope/options.hpp>

#include "model/cause.hpp"
#include "model/lane.hpp"
#include "platform/biased_lock.hpp"
#include "platform/clock.hpp"
#include "platform/hints.hpp"
#include "platform/spin_lock.hpp"
#include "platform/wake_signal.hpp"
#include "reporting/failure_log.hpp"
#include "scheduling/station.hpp"

namespace taskscope::detail {

class own_threads;
struct observer_list;

enum class scope_phase : std::uint8_t {
  open,
  busy,  // the owner is inside join(), close() or a hook
  joined,
  closed,
};

/// How much besides the queue is involved in a fork or a success. The hot paths are compiled once
/// for each grade.
enum class grade : std::uint8_t {
  plain,   // nothing
  hooked,  // the joiner
  full,    // a limit, an arena, a thread factory, other forkers or an observer
};

/// How many of a tree's threads are blocked, and how many spare threads stand in for them.
struct vacancy_count {
  [[nodiscard]] bool any() const noexcept { return blocked.load() != 0; }

  std::atomic<unsigned> blocked{0};
  std::atomic<unsigned> spares{0};  // written under `lock`
  spin_lock lock;                   // one search for a spare at a time
  std::atomic<bool> barren{false};  // the last search found nothing, and nothing was offered since
};

/// Cancels a scope from its options::stop.
struct stop_relay {
  void operator()() const noexcept;
  scope_node* scope;
};

/// A scope, as the engine sees it; also a within() call or a sleep, which are cancelled in the same
/// way but have no subtasks. Nodes are pooled, and between uses hold the values given here.
struct scope_node : lane {
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

  scope_node();
  ~scope_node();

  /// Whether it has been cancelled, or is due to be: the timer may be late. It changes nothing.
  [[nodiscard, gnu::always_inline]] bool looks_cancelled() const noexcept {
    return is_in_doubt() && is_due();
  }

  /// False for most scopes, most of the time; and then it does not look cancelled.
  [[nodiscard, gnu::always_inline]] bool is_in_doubt() const noexcept {
    return is_threatened() || rarely(bridge::is_cancelled(context));
  }

  /// The same, but for a context that a subtask has cancelled by hand: that shows when it ends.
  [[nodiscard, gnu::always_inline]] bool is_threatened() const noexcept {
    return rarely(exposed.load(std::memory_order_acquire)) ||
           (rarely(task.host != nullptr) && bridge::is_cancelled(*task.host));
  }

  [[nodiscard]] bool is_due() const noexcept;

  /// Brings the deadline forward. The caller holds the thread's lock.
  void limit_deadline(instant time) noexcept {
    if (time >= deadline.load(std::memory_order_relaxed)) return;
    // Release: whoever sees the new deadline pass can find its origin.
    deadline.store(time, std::memory_order_release);
    exposed.store(true, std::memory_order_release);
  }

  /// Whether a cancellation can still reach it.
  [[nodiscard]] bool is_live() const noexcept {
    return phase.load(std::memory_order_relaxed) < scope_phase::joined;
  }

  /// Whether the owner may run its subtasks straight from the queue.
  [[nodiscard]] bool is_unrestricted() const noexcept {
    return has_free_queues() && arena == nullptr;
  }

  /// Whether a helper may keep subtasks in a queue of its own.
  [[nodiscard]] bool has_free_queues() const noexcept {
    return max_concurrency == 0 && threads == nullptr;
  }

  [[nodiscard]] bool has_free_slot() const noexcept {
    return max_concurrency == 0 || slots_taken < max_concurrency;
  }

  [[nodiscard]] bool has_own_station() const noexcept { return task.inherited == &own_lineage; }

  /// Keeps join() from ending. The caller holds the thread's lock, or knows of another hold.
  void hold() noexcept { holds.fetch_add(1, std::memory_order_relaxed); }

  /// Gives up a hold, after which the scope may be gone.
  void release() noexcept;
  wake_signal::delivery release_locked() noexcept {
    return holds.fetch_sub(1, std::memory_order_relaxed) == 1 ? signal.begin_raise()
                                                              : wake_signal::delivery{};
  }

  /// Starts to fetch the thread's lock, and the lines that guests and the joiner use under it.
  void prefetch_locked() const noexcept;

  /// Starts to fetch the lines that guests have read, which the next open would wait for in turn.
  void reclaim_lines() const noexcept;

  /// Says that a field which open does not set has left its resting value.
  void mark_for_cleaning() noexcept { needs_cleaning.store(true, std::memory_order_relaxed); }

  /// Restores the resting values.
  void clean() noexcept;

  // Set by every open, and seldom read by other threads.
  place opened_at;
  scope_node* parent = nullptr;   // the scope around the owner
  lane* inherits_from = nullptr;  // the lane whose cancellation reaches it; null if shielded
  call_site site{{}};
  instant opened;
  std::atomic<std::size_t> forked{0};
  std::atomic<scope_phase> phase{scope_phase::closed};  // written by the owner
  bool sealed = false;                 // under the lock: it has been waited for, so nobody may fork
  std::size_t room_until = unlimited;  // the owner may fork below this index unchecked

  // Read with every subtask, on every thread. The first five are set by every open.
  alignas(cache_line) void* joiner = nullptr;
  const joiner_ops* hooks = nullptr;
  std::atomic<instant> deadline{never};  // its own or inherited; written under the thread's lock
  grade needs = grade::full;
  // Set if it has a deadline, and just before it gets a cause; and always in a region.
  std::atomic<bool> exposed{false};
  std::atomic<cause> why{cause::none};  // set once; always before `context` is cancelled
  bool any_task_may_fork = false;
  std::size_t max_pending = 0;
  std::size_t max_concurrency = 0;
  std::unique_ptr<own_threads> threads;
  const observer_list* observers = nullptr;

  // Written by other threads.
  alignas(cache_line) std::atomic<std::size_t> holds{0};  // helpers, and work on its way to them
  guest* first_guest = nullptr;                           // under the thread's lock
  std::atomic<unsigned> pins{0};  // outsiders that are cancelling it; join() waits for them
  std::atomic<bool> needs_cleaning{false};
  std::atomic<std::size_t> finished_elsewhere{0};
  std::size_t slots_taken = 0;  // of max_concurrency, one for each lane at work; under the lock

  alignas(cache_line) wake_signal signal;  // for the joiner, or the sleeper

  alignas(cache_line) biased_lock hook_lock;  // its owner is the scope's thread
  std::atomic<bool> wants_room{false};        // the owner is waiting at max_pending
  std::atomic<bool> cancel_reported{false};
  alignas(cache_line) bridge::context* watched_group =
      &context;  // a region watches the context that it runs under
  tbb::task_arena* arena = nullptr;
  std::atomic<instant> own_deadline{never};  // set only if it is before the inherited one
  // The arena that it was opened in, kept if threads from elsewhere may have to send a runner
  // there.
  std::optional<tbb::task_arena> home_arena;
  nanoseconds reserve{};  // from options
  std::string name;
  std::shared_ptr<const observer_list> kept_observers;  // null if an ancestor keeps them
  std::optional<std::stop_callback<stop_relay>> stop_link;
  stop_slot scope_stop;
  failure_log failures;
  vacancy_count vacancies;  // used in a tree's root

  // A scope that cannot share its opener's station and lineage has its own.
  alignas(cache_line) lineage own_lineage;
  bridge::isolated_context context;
  station own_station{*this, context};
};

/// Whether the subtask that `where` is running has been cancelled, or is due to be.
[[gnu::always_inline]] inline bool looks_cancelled(const lane& where) noexcept {
  return rarely(where.withdrawn.load(std::memory_order_acquire)) || where.scope->looks_cancelled();
}

}  // namespace taskscope::detail
