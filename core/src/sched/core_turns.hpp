#pragma once

// Lets threads take turns on a number of cores: a service's, or a tree's spare threads.
//
// All that wants a core is a claim, which turn_policy puts in order. Each time the lock is let go,
// every free core is either given to a waiting thread, or has a thread called for it that will pick
// the best claim when it comes. So no claim waits beside a free core. Threads that have a core
// learn from one shared word whether to give it up, and take the lock only if so.
//
// Whoever has a turn may be waiting, without saying so, for one who has none. So turns are advice
// that runs out. While there are claims, the timer looks each millisecond, and:
//   - a thread that has reached no checkpoint for two ticks stops counting if it is asleep. So does
//     an *intruder*, which computes on although it ought to have given way. Both go on beside the
//     others until their next checkpoint;
//   - if a thread was found asleep, the one that has waited longest goes on beside the others for a
//     moment, since it may hold a lock that they need. Once in each `patience`, so do a few of
//     those that have waited that long, and a helper for a task that is waiting for its subtasks;
//   - a call that has brought no thread within a tick is made again, for a thread outside TBB.

#include <atomic>
#include <cstdint>

#include "os/alarm.hpp"
#include "os/hints.hpp"
#include "os/intrusive_list.hpp"
#include "os/placement.hpp"
#include "os/spin_lock.hpp"
#include "sched/request_share.hpp"
#include "sched/turn_policy.hpp"
#include "tree/wake_signal.hpp"

namespace taskscope::detail {

/// Who is letting go of the lock of core_turns. The timer must not stay a member of TBB, or
/// tbb::finalize would fail while it lives.
enum class dispatcher : bool { anyone, timer };

/// Finds threads for the claims that have none.
class thread_source {
 public:
  /// The part of a call that is made without the lock.
  struct call {
    void (*make)(void* argument) noexcept = nullptr;
    void* argument = nullptr;
    wake_signal::delivery wake{};
  };

  /// Under the lock. The call must lead to core_turns::note_arrival(), or to note_failed_call().
  [[nodiscard]] virtual call prepare_call(dispatcher who, bool is_tbb_slow) noexcept = 0;

 protected:
  ~thread_source() = default;
};

class core_turns {
 public:
  /// One thread's place in the queue, or its turn.
  class turn : public core_claim {
   public:
    enum class stage : std::uint8_t {
      none,
      waiting,
      held,
      beside,  // it runs, and does not count
    };

    static constexpr std::size_t no_core = ~std::size_t{0};

    explicit turn(const os::thread_mark& of) noexcept : thread_(of) {}

    [[nodiscard]] stage current() const noexcept { return stage_.load(); }

    /// Whether it is running beside the others, and its time for that is up.
    [[nodiscard]] bool has_lapsed(instant time) const noexcept {
      return current() == stage::beside && time >= since_;
    }

    // Its thread sets these two, under the lock.
    request_share* request = nullptr;  // null on a spare thread
    bool is_helper = false;

    std::atomic<bool> is_surplus{false};        // it was seized although no core was free
    std::atomic<std::uint32_t> checkpoints{0};  // counts those that its thread has passed
    wake_signal signal;                         // raised when the turn has come
    std::atomic<std::size_t> core{no_core};     // where its thread was last seen
    placement place;

   private:
    friend core_turns;
    std::atomic<stage> stage_{stage::none};
    instant since_{};  // when it began to wait, or when it must stop running beside the others
    const os::thread_mark thread_;

    // For the timer, while it is held.
    std::uint32_t checkpoints_seen_ = 0;
    bool is_intruder_ = false;
    unsigned quiet_ticks_ = 0;  // since that count changed
    nanoseconds cpu_at_first_{};
    nanoseconds cpu_at_last_{};
  };

  /// Holds the lock, and hands out the free cores as it lets go.
  class guard {
   public:
    explicit guard(core_turns& turns, dispatcher who = dispatcher::anyone) noexcept
        : turns_(turns), who_(who) {
      turns.lock_.lock();
    }
    guard(const guard&) = delete;
    ~guard() { turns_.dispatch_and_unlock(who_); }

   private:
    core_turns& turns_;
    dispatcher who_;
  };

  /// `threads` is null if only threads make claims.
  core_turns(std::size_t cores, nanoseconds patience, thread_source* threads) noexcept
      : cores_(cores), patience_(patience), threads_(threads) {}
  core_turns(const core_turns&) = delete;
  ~core_turns() { stop(); }

  /// Ends the timer's visits, once no claim is left.
  void stop() noexcept { alarm_.cancel(); }

  [[nodiscard]] turn_policy::pressure pressure() const noexcept {
    return pressure_.load(std::memory_order_relaxed);
  }

  /// Tells of subtasks that a helper could take. Returns false if memory has run out.
  [[nodiscard]] bool offer(request_share& request, const steal_request& work) noexcept;

  /// The processor time past which a request is large.
  alignas(cache_line) std::atomic<nanoseconds> size_bound{nanoseconds::max()};

  /// How often the lock has been taken. For tests.
  alignas(cache_line) std::atomic<std::uint64_t> locks_taken{0};

  // The caller of the rest has a guard.

  [[nodiscard]] turn_policy& claims() noexcept { return policy_; }

  /// The best claim, if there is a core for it and it needs a thread. Otherwise null.
  [[nodiscard]] core_claim* next_claim() noexcept;

  /// Whether a core will be left over once the guard has ended.
  [[nodiscard]] bool has_idle_core() const noexcept { return held_ + policy_.size() < limit(); }

  [[nodiscard]] bool is_overfull() const noexcept { return held_ > limit(); }

  /// Where the threads that have turns are.
  [[nodiscard]] os::core_set busy_cores() const noexcept;

  /// Takes one of the offers of such a claim for help.
  [[nodiscard]] steal_request take_offer(request_share& request) noexcept;

  /// Queues the turn. It is granted as the guard ends, if a core is free.
  void request(turn& wanted) noexcept;

  /// Grants the turn at once, even if no core is free.
  void seize(turn& wanted) noexcept;

  /// Gives up a turn, or a place in the queue, or nothing.
  void give_up(turn& held) noexcept;

  /// Whether some helper other than `asker` has been told to give way.
  [[nodiscard]] bool can_a_helper_give_way(const turn& asker) const noexcept;

  void mark_large(request_share& request) noexcept;

  /// Counts a thread of the request into a declared wait, with 1, or out of it, with -1.
  void count_declared_wait(const turn& waiter, int change) noexcept;
  /// The same for a helper as it begins and ends.
  void count_helper(int change) noexcept;

  /// Queues the request's claim for help afresh, or takes it out.
  void update_help_claim(request_share& request, bool wanted) noexcept;

  /// For a request that wants no more help.
  void forget(request_share& request) noexcept;

  /// Has the timer look within a tick. It does so anyway while any claim is allowed.
  void keep_watch() noexcept;

  void note_arrival() noexcept;
  /// `is_final` says that no other way is left to get a thread for now.
  void note_failed_call(bool is_final) noexcept;

 private:
  void dispatch_and_unlock(dispatcher who) noexcept;
  [[nodiscard]] turn* next_to_wake() const noexcept;
  [[nodiscard]] bool needs_call() const noexcept;
  [[nodiscard]] std::size_t calls() const noexcept { return old_calls_ + new_calls_; }
  void limit_helpers() noexcept;

  // The kernel shares the cores among all that compute. Each intruder is matched by one more turn,
  // so that they have half of the time at most. The holder of such a turn may become one too.
  [[nodiscard]] std::size_t limit() const noexcept { return cores_ + intruders_; }

  // These are in core_watch.cpp.
  void tick() noexcept;
  bool write_off_if_stalled(turn& held) noexcept;
  bool admits_intruder(rank level) noexcept;
  bool let_longest_waiting_run(instant time, instant waiting_since) noexcept;

  spin_lock lock_;           // guards the rest
  bool is_watched_ = false;  // the alarm is set
  bool had_claims_ = false;  // since the last tick
  bool can_call_ = true;     // no call has failed for good since the last tick
  const std::size_t cores_;
  std::size_t held_ = 0;
  std::size_t intruders_ = 0;  // threads that compute on, although they ought to have given way
  intrusive_list<core_claim> holders_;
  // Calls that have not brought their thread yet, from before the last tick and since.
  std::size_t old_calls_ = 0;
  std::size_t new_calls_ = 0;
  bool is_tbb_slow_ = false;  // to bring a thread, so the next call is for another
  int helpers_ = 0;
  int waiting_helpers_ = 0;
  turn_policy policy_;

  std::uint64_t spares_seen_ = 0;  // numbers their turns
  const nanoseconds patience_;
  instant last_impatience_{};
  instant last_intruder_{};
  instant last_relief_{};           // when one was last granted, or first wanted
  bool is_relief_overdue_ = false;  // so one gets a thread even without a core
  thread_source* const threads_;
  alarm alarm_;

  // Read at every checkpoint, and written only when it changes.
  alignas(cache_line) std::atomic<turn_policy::pressure> pressure_{};
};

}  // namespace taskscope::detail
