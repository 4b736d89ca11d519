#pragma once

// When a thief goes to a thread's stations.
//
// Where visits have not paid, the owner is quicker alone, so a thief waits longer before each. But
// it does try: a fast owner may be deep in a recursion whose oldest subtask is huge. Where a visit
// has paid, the thief lingers for a moment, since the owner may well open another such scope.
//
// In both cases it signs on as the thread's *watcher*, and so promises a visit. One station may
// then leave its work to the watcher, in place of spawning a runner.

#include <cstddef>
#include <cstdint>

#include "model/thread_state.hpp"
#include "scheduling/pace.hpp"

namespace taskscope::detail {

class lookout {
 public:
  /// `job` is the errand that has brought the thief.
  explicit lookout(const bridge::errand& job) noexcept
      : victim_(*static_cast<thread_state*>(job.thread)), sender_(job.sender), scope_(job.scope) {}

  /// Returns when it is time to visit, with the clock started for that visit.
  [[nodiscard]] pace wait(const thread_state& self) noexcept;

  /// Ends the watch, and returns the station that was left to it, or null. The caller holds the
  /// victim's lock.
  [[nodiscard]] station* sign_off() noexcept;

  /// Makes the next wait() linger. The caller holds the victim's lock.
  void stay_on() noexcept;

  /// Whether it has promised a visit.
  [[nodiscard]] bool is_watching() const noexcept { return watching_; }

  /// Sets the patience of the next thief from how the visit went.
  void report(bool paid) const noexcept;

 private:
  void sign_on() noexcept;
  bool hears_bell() noexcept;
  void prefetch() const noexcept;

  thread_state& victim_;
  const bridge::dispatcher* sender_;
  const void* scope_;  // where the work is likely to be; it may be gone
  nanoseconds patience_{};
  std::uint32_t bell_ = 0;
  bool watching_ = false;
  bool in_vain_ = false;  // it lingered, and no scope came
};

}  // namespace taskscope::detail
