#pragma once

// Where a run of lanes on one thread is offered to other threads.
//
// A scope opened by a subtask shares the station of that subtask's lane, so recursion spawns no TBB
// tasks. One runner at most is out for a station. The rule that loses no work is: whoever queues a
// subtask reads `attention` under the same lock, and calls offer() if it is set; and whoever stops
// looking, be it a runner, a joiner about to sleep or a search for a spare thread, sets it under
// that lock after finding nothing. A new station starts with it set.

#include "model/lane.hpp"
#include "platform/tbb_bridge.hpp"

namespace taskscope::detail {

class station {
 public:
  station(lane& lowest, bridge::context& group) noexcept;

  /// Starts a new life, before the base lane is linked. `seat` is the thread's dispatcher.
  void begin(station* from, tbb::task_arena* only_in, const bridge::dispatcher* seat) noexcept {
    upstream = from;
    arena = only_in;
    attention = true;
    runner_out = false;
    seat_ = only_in == nullptr ? seat : nullptr;
  }

  /// Tells everyone who may be waiting for work here. For the station's thread, without its lock.
  void offer() noexcept;

  /// The same for any thread that keeps the base lane from ending. Without an arena from options,
  /// the runner is enqueued in `home`, or if that is null in the caller's arena.
  void offer_from_afar(tbb::task_arena* home) noexcept;

  /// Makes sure that no runner is still to come. For the station's thread. Returns false if one is
  /// queued in an arena that the thread is not in, and so cannot be taken back.
  bool recall() noexcept;

  /// The errand of its runner.
  [[nodiscard]] bridge::errand errand() const noexcept;

  /// Wakes the joiners of the scopes that this station's work descends from.
  void wake_joiners() const noexcept;

  lane& base;                        // the lowest lane that it serves
  station* upstream = nullptr;       // that of the work which this one's descends from
  tbb::task_arena* arena = nullptr;  // from options

  // Guarded by the thread's lock.
  bool attention = true;
  bool runner_out = false;  // queued, or on its way here

  unsigned vacated_at = 0;  // the depth of the blocking() that counted it; for its thread only

 private:
  // Whether its thread is in another arena than the one it began in, as far as can be told.
  [[nodiscard]] bool is_away() const noexcept;
  void tell_waiters() const noexcept;

  const bridge::dispatcher* seat_ = nullptr;  // stands for its arena; null if unknown
  bool shares_watcher_ = false;               // for its thread only

 public:
  bridge::runner runner;  // last, so that the rest shares a cache line
};

}  // namespace taskscope::detail
