#pragma once

// Lets threads take turns on a number of cores, in order of arrival.
//
// Whoever has a turn may be waiting, without saying so, for one who has none. So turns are advice
// that runs out: when none has changed hands for a while, or the process has stopped computing, a
// new round begins, in which those given out before no longer count.

#include <atomic>
#include <cstdint>
#include <mutex>

#include "os/alarm.hpp"
#include "os/intrusive_list.hpp"
#include "tree/wake_signal.hpp"

namespace taskscope::detail {

class core_turns {
 public:
  /// One thread's place in the queue, or its turn.
  class turn : public list_member<turn> {
   public:
    [[nodiscard]] bool is_waiting() const noexcept { return stage_.load() == stage::waiting; }

    wake_signal signal;  // raised when the turn has come

   private:
    friend core_turns;
    enum class stage : std::uint8_t { none, waiting, granted };
    std::atomic<stage> stage_{stage::none};
    std::uint64_t round_ = 0;
  };

  /// Grants the turn at once, or queues it.
  void request(turn& wanted, int cores) noexcept;

  /// Gives up a turn, or a place in the queue, or nothing.
  void give_up(turn& held) noexcept;

  /// For when no turn is left. It must precede destruction.
  void reset() noexcept;

 private:
  void grant_free_turns() noexcept;
  void begin_round() noexcept;
  bool set_alarm() noexcept;
  void check_progress() noexcept;

  std::mutex mutex_;  // guards the rest
  intrusive_list<turn> waiting_;
  int cores_ = 0;
  int taken_ = 0;  // in this round
  std::uint64_t round_ = 0;
  instant last_grant_{};

  alarm alarm_;  // set while anyone waits
  bool is_alarm_set_ = false;
  instant checked_at_{};
  nanoseconds cpu_at_check_{};
};

}  // namespace taskscope::detail
