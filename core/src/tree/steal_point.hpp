#pragma once

// Where a run of lanes on one thread is offered to other threads.
//
// A scope opened by a subtask shares the steal point of that subtask's lane, so recursion spawns no
// TBB tasks. The rule that loses no work is this. Whoever queues a subtask reads needs_notify()
// under the same lock, and makes an offer if it is set. Whoever stops looking, be it a thief, a
// joiner about to sleep or a spare thread, sets it under that lock after finding nothing. One of
// the two comes second, so the work is either found or announced.
//
// An offer makes sure that one request is on its way to a thief:
//
//              +--> spawned ---+
//     idle ----+--> watched ---+--> carried ---> idle, once the thief finds no work
//              +---------------+

#include <atomic>
#include <cassert>
#include <cstdint>
#include <utility>

#include "os/intrusive_list.hpp"
#include "tbb/runner.hpp"
#include "tree/lane.hpp"

namespace taskscope::detail {

/// Except where it says otherwise, it is guarded by the lock of its base's thread.
class steal_point : public list_member<steal_point> {
 public:
  /// Starts a new life, before the base is linked.
  void begin(lane& lowest, steal_point* from) noexcept {
    base_ = &lowest;
    upstream_ = from;
    needs_notify_ = true;
    state_ = state::idle;
  }

  // These two are constant.

  /// The lowest lane that it serves.
  [[nodiscard]] lane& base() const noexcept { return *base_; }
  /// That of the work which this one's descends from, or null.
  [[nodiscard]] steal_point* upstream() const noexcept { return upstream_; }

  [[nodiscard]] bool needs_notify() const noexcept { return needs_notify_; }
  void ask_for_notice() noexcept { needs_notify_ = true; }

  /// Begins an offer. Returns whether a request must be sent, by one of the next three.
  [[nodiscard]] bool begin_offer() noexcept {
    needs_notify_ = false;
    return state_ == state::idle;
  }

  /// Returns the runner that it had before, or null.
  [[nodiscard]] runner* transition_to_spawned(runner& carrier) noexcept {
    transition(state::idle, state::spawned);
    return std::exchange(runner_, &carrier);
  }

  void transition_to_watched() noexcept { transition(state::idle, state::watched); }
  void transition_to_enqueued() noexcept { transition(state::idle, state::carried); }

  /// The awaited request has brought a thief.
  void transition_to_carried() noexcept {
    assert(state_ != state::idle);
    state_ = state::carried;
  }

  /// That thief gives the request up, so the next fork makes an offer.
  void transition_to_idle() noexcept {
    transition(state::carried, state::idle);
    needs_notify_ = true;
  }

  /// For a cancellation of the base's scope, which dooms all that is offered here.
  void cancel_runner() const noexcept {
    if (state_ == state::spawned && runner_ != nullptr) runner_->cancel();
  }

  /// Whether an offer has left something to take back. For the base's thread, without the lock.
  [[nodiscard]] bool has_runner() const noexcept { return runner_ != nullptr; }
  [[nodiscard]] runner* take_runner() noexcept { return std::exchange(runner_, nullptr); }

  /// Whether it is in the list of its tree's spare_demand, whose lock guards this.
  std::atomic<bool> is_listed{false};

 private:
  enum class state : std::uint8_t {
    idle,     // nobody is coming
    spawned,  // the request is in `runner_`, in this thread's deque
    watched,  // a thief that is watching this thread has promised to come
    carried,  // a thief has the request, or it is in a queue on its way to one
  };

  void transition([[maybe_unused]] state from, state to) noexcept {
    assert(state_ == from);
    state_ = to;
  }

  lane* base_ = nullptr;
  steal_point* upstream_ = nullptr;
  runner* runner_ = nullptr;  // borrowed from the thread's pool; only that thread writes this
  bool needs_notify_ = true;
  state state_ = state::idle;
};

}  // namespace taskscope::detail
