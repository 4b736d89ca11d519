#pragma once

#include <atomic>
#include <cassert>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <taskscope/options.hpp>

#include "os/hints.hpp"
#include "os/intrusive_list.hpp"
#include "task/failure_log.hpp"
#include "task/stop_slot.hpp"
#include "tree/cancel_state.hpp"
#include "tree/frame.hpp"
#include "tree/tree_link.hpp"

namespace taskscope::detail {

struct observer_list;

/// What a task takes its cancellation and its stop token from.
struct cancel_source {
  cancel_source(cancel_scope& of, tree_link& holder, audience hearing) noexcept
      : scope(&of), link(&holder), who(hearing) {}

  /// Its cause, as far as one has been recorded.
  [[nodiscard]] cause recorded() const noexcept;
  [[nodiscard]] bool looks_cancelled() const noexcept;

  cancel_scope* const scope;
  tree_link* const link;  // the lock of its thread guards `stop`
  const audience who;
  std::atomic<bool> withdrawn{false};  // the running subtask was cancelled through its handle
  stop_slot stop;
};

/// Calls `stop(*scope)` from options::stop.
struct stop_relay {
  void operator()() const noexcept { stop(*scope); }
  void (*stop)(cancel_scope&) noexcept;
  cancel_scope* scope;
};

/// What a scope has only with options or an observer.
struct scope_details {
  std::string name;
  nanoseconds reserve{};
  std::optional<std::stop_callback<stop_relay>> stop_link;
  const observer_list* observers = nullptr;
  std::shared_ptr<const observer_list> kept_observers;  // null if an ancestor keeps them
  std::atomic<bool> cancel_reported{false};
};

enum class scope_phase : std::uint8_t {
  open,
  joining,  // the owner is inside join() or close()
  joined,
  closed,
};

/// What a scope and a call of within() have in common: a place in the tree, and a cancellation.
struct cancel_scope : tree_link {
  explicit cancel_scope(link_kind of) noexcept : tree_link(of) {}

  [[nodiscard]] scope_phase phase() const noexcept {
    return phase_.load(std::memory_order_relaxed);
  }

  /// For the owner. It holds its thread's lock to enter `joined` or `closed`.
  void enter(scope_phase next) noexcept { phase_.store(next, std::memory_order_relaxed); }

  /// Whether a cancellation can still reach it.
  [[nodiscard]] bool is_live() const noexcept { return phase() < scope_phase::joined; }

  [[nodiscard]] const observer_list* observers() const noexcept {
    return details != nullptr ? details->observers : nullptr;
  }

  /// Says that something which open() does not set has changed, so that a pooled node needs more
  /// than the quickest way of closing. For any thread that keeps the scope open.
  void mark_for_reset() noexcept { needs_reset_.store(true, std::memory_order_relaxed); }

  [[nodiscard]] bool needs_reset() const noexcept {
    return needs_reset_.load(std::memory_order_relaxed);
  }

  /// Restores what open() does not set, in a scope that has closed.
  void reset() noexcept {
    assert(phase() == scope_phase::closed);
    blocked_at = 0;
    details = nullptr;
    cancellation.reset();
    if (whole.stop.is_used()) whole.stop.clear();
    failures.clear();
    needs_reset_.store(false, std::memory_order_relaxed);
  }

  // Set by every open.
  place opened_at;
  cancel_scope* parent = nullptr;                // the scope around the owner
  const cancel_source* inherits_from = nullptr;  // null if nothing around it can cancel it
  call_site site{{}};
  instant opened;

 private:
  std::atomic<scope_phase> phase_{scope_phase::closed};

 public:
  // Read with every subtask, on every thread.
  alignas(cache_line) cancel_state cancellation;
  scope_details* details = nullptr;

  // Written by other threads.
  alignas(cache_line) intrusive_list<guest> guests;  // under the thread's lock
  pin_count pins;  // outsiders that are cancelling it; join() waits for them

 private:
  std::atomic<bool> needs_reset_{false};

 public:
  // Seldom used.
  cancel_source whole{*this, *this,
                      audience::subtasks};  // the scope's own token; a region's canceller
  host_group own_host;                      // the first of its hosts, unless inherited
  failure_log failures;
};

inline cause cancel_source::recorded() const noexcept {
  if (const cause why = scope->cancellation.recorded(who); why != cause::none) return why;
  return withdrawn.load(std::memory_order_acquire) ? own(cancel_reason::requested) : cause::none;
}

[[gnu::always_inline]] inline bool cancel_source::looks_cancelled() const noexcept {
  return rarely(withdrawn.load(std::memory_order_acquire)) ||
         scope->cancellation.looks_cancelled(who);
}

/// Whether the code that runs in `task` has been cancelled, or is about to be.
[[gnu::always_inline]] inline bool looks_cancelled(const frame& task) noexcept {
  return (task.canceller != nullptr && task.canceller->looks_cancelled()) ||
         (task.host != nullptr && task.host->is_group_execution_cancelled());
}

/// A link that is told when its task is cancelled.
struct listener_link : tree_link {
  /// It is called under a lock, on any thread, and perhaps more than once.
  using handler = void (*)(void* argument) noexcept;

  listener_link(const cancel_source* of, handler to_call, void* with) noexcept
      : tree_link(link_kind::listener), source(of), call(to_call), argument(with) {}

  void notify() const noexcept { call(argument); }

  const cancel_source* source;  // may be null
  handler call;
  void* argument;
  const bridge::context* group = nullptr;  // that of interruptible(), for joiners who would help
};

}  // namespace taskscope::detail
