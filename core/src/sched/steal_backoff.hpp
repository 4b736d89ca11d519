#pragma once

// When a thief goes to a thread's steal points.
//
// Where visits have not paid, the owner is quicker alone, so a thief waits longer before each. But
// it does try: a fast owner may be deep in a recursion whose oldest subtask is huge. Where a visit
// has paid, the thief lingers for a moment, since the owner may well open another such scope.
//
// In both cases it signs on as the thread's *watcher*, and so promises a visit. One steal point may
// then leave its work to the watcher, in place of spawning a runner.

#include <cstddef>
#include <cstdint>

#include "sched/batch_sizer.hpp"
#include "tbb/runner.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

class steal_backoff {
 public:
  /// `request` has brought the thief.
  explicit steal_backoff(const steal_request& request) noexcept
      : victim_(*request.victim), seat_(request.seat), scope_(request.scope) {}

  /// Returns when it is time to visit, with the clock started for that visit. `expected` is how
  /// many subtasks the thief found last time.
  [[nodiscard]] batch_sizer wait(const thread_state& self, std::size_t expected) noexcept;

  /// Ends the watch, and returns the id of the steal point that was left to it, or 0. The caller
  /// holds the victim's lock.
  [[nodiscard]] std::uint64_t sign_off() noexcept;

  /// Makes the next wait() linger. The caller holds the victim's lock.
  void linger() noexcept;

  /// Whether it has promised a visit.
  [[nodiscard]] bool is_watching() const noexcept { return watching_; }

  /// Sets the delay of the next thief from how the visit went.
  void report(bool paid) const noexcept;

 private:
  void sign_on() noexcept;
  bool wait_for_offer() noexcept;
  void prefetch() const noexcept;

  thread_state& victim_;
  bridge::seat seat_;
  const void* scope_;  // where the work is likely to be; it may be gone
  nanoseconds delay_{};
  std::uint32_t offers_seen_ = 0;
  bool watching_ = false;
  bool lingered_in_vain_ = false;
};

}  // namespace taskscope::detail
