#pragma once

// Ends the requests that have expired or been cancelled in the queue.
//
// They must end even if every core is taken, and their `done` is the user's code, which neither the
// timer nor the caller of submit() may run. So a pool thread does it. One is enough unless a `done`
// is slow: the timer adds another whenever none has finished for a while.

#include <atomic>
#include <cstddef>
#include <mutex>

#include "os/alarm.hpp"
#include "os/intrusive_list.hpp"
#include "service/request.hpp"

namespace taskscope::detail {

class reaper {
 public:
  /// What it needs of the service.
  class client {
   public:
    /// One more request has ended.
    virtual void note_reaped() noexcept = 0;
    /// No thread could be started. Some thread of the service should call reap().
    virtual void ask_for_reaping() noexcept = 0;

   protected:
    ~client() = default;
  };

  explicit reaper(client& service) noexcept : service_(service) {}

  /// Empties the list. The caller holds no lock.
  void add(intrusive_list<request>& doomed) noexcept;

  /// Ends requests on this thread, until none is left.
  void reap() noexcept { work(false); }

  /// Waits for its threads. No request may be left.
  void stop() noexcept;

 private:
  void work(bool is_own_thread) noexcept;
  void check_progress() noexcept;
  void add_thread(std::unique_lock<std::mutex>& lock) noexcept;
  void check_later() noexcept;

  client& service_;
  std::mutex mutex_;  // guards the members down to the alarm
  intrusive_list<request> waiting_;
  std::size_t working_ = 0;  // its own threads that will look at that list again
  bool has_progressed_ = false;
  alarm alarm_;
  std::atomic<std::size_t> threads_{0};  // each thread's last act is to count itself out
};

}  // namespace taskscope::detail
