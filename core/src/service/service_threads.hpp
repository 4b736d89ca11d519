#pragma once

// Where a service's threads come from.
//
// Its *home* is an arena of its own. TBB's workers come there for enqueued tasks, and one thread of
// the pool stays there in a TBB wait, in the slot that a program's main thread would have. With
// nothing to do, all of them are in TBB's scheduler, so they also run requests' TBB algorithms.
//
// A thread that waits, or has given way, keeps its slot, and oneTBB cannot add one. Its core then
// goes to a *spare* thread of the pool, in a private arena of the same width.
//
// An idle thread in TBB spins for a while. So a home thread whose core has gone to another does not
// return to TBB at once, but sleeps as an idle spare does, until it is called or a core is idle.

#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <cstddef>
#include <optional>

#include "os/intrusive_list.hpp"
#include "sched/core_turns.hpp"
#include "tbb/bridge.hpp"
#include "tbb/outermost_loop.hpp"
#include "tree/thread_state.hpp"
#include "tree/wake_signal.hpp"

namespace taskscope::detail {

class service_threads final : public thread_source {
 public:
  /// A thread that has come to the service.
  struct member : list_member<member> {
    explicit member(bool at_home) noexcept : is_home(at_home) {}

    const bool is_home;
    bool may_be_called = false;  // as its last dismiss() has decided; for this thread only
    bool is_listed = false;      // as idle; guarded by the lock of core_turns
    wake_signal signal;
    const os::thread_mark thread = os::mark_this_thread();
    placement place;
  };

  /// What a thread is called for.
  class employer {
   public:
    /// Works until it has called dismiss().
    virtual void serve(thread_state& self, member& as) noexcept = 0;

   protected:
    ~employer() = default;
  };

  /// `width` is that of its arenas.
  service_threads(employer& work, core_turns& turns, int width) noexcept
      : work_(work), turns_(turns), width_(width) {}

  /// Starts the one thread that stays. With it, requests are served whatever else fails.
  /// @throws std::system_error if it cannot.
  void start();

  /// Waits until every thread has left the service and TBB. No claim may be left.
  void stop() noexcept;

  // The caller of these two has the guard of core_turns.

  [[nodiscard]] call prepare_call(dispatcher who, bool is_tbb_slow) noexcept override;

  /// Makes the calling thread one that can be called again.
  void dismiss(member& self) noexcept;

 private:
  void call_at_home() noexcept;
  void call_at_home_from_timer() noexcept;
  void arrive_at_home() noexcept;
  void give_up_call(bool is_at_home) noexcept;
  void stay() noexcept;
  void work_as_spare(thread_state& self, bool stays) noexcept;
  bool await_call(member& self, instant limit, bool stays) noexcept;
  intrusive_list<member>& idle_list(const member& of) noexcept {
    return of.is_home ? idle_at_home_ : idle_spares_;
  }

  employer& work_;
  core_turns& turns_;
  const int width_;
  const std::optional<os::core_set> cores_ = os::own_cores();
  std::optional<tbb::task_arena> home_;  // empty if it could have no workers
  std::optional<outermost_loop> loops_;  // of its threads
  bridge::latch stopped_;                // for the thread that stays there
  thread_state_lease state_for_stayer_;

  // Guarded by the lock of core_turns.
  int home_slots_taken_ =
      0;  // by threads that are not in TBB's scheduler, and by calls on their way
  intrusive_list<member> idle_at_home_;
  intrusive_list<member> idle_spares_;
  bool has_spare_failed_ = false;  // to start, since the last call
  bool is_stopping_ = false;

  // Each thread's last act is to count itself out of one of these.
  std::atomic<std::size_t> home_calls_{0};
  std::atomic<std::size_t> pool_threads_{0};
};

}  // namespace taskscope::detail
