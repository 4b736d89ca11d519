#pragma once

// One request, from submit() until its tickets are gone.
//
// The typed half, request_body, is kept by the tickets, and by this half until it has ended. This
// half is kept by that one, and by the threads that are working for it. So the result is freed by
// the last ticket, or before drain() returns, and never by a helper that is slow to leave.

#include <array>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <taskscope/service.hpp>
#include <taskscope/snapshot.hpp>

#include "os/floating_point.hpp"
#include "os/intrusive_list.hpp"
#include "os/spin_lock.hpp"
#include "sched/request_share.hpp"
#include "tree/cancel_scope.hpp"
#include "tree/wake_signal.hpp"

namespace taskscope::detail {

enum class request_end : std::uint8_t { succeeded, failed, timed_out, cancelled };

/// What a request needs of its service.
class request_owner {
 public:
  /// Takes the request out of the queue and has it ended, if it is still there.
  virtual void withdraw(request& asked) noexcept = 0;

  /// Counts it, just before its tickets are ready.
  virtual void count(request_end how, bool has_run) noexcept = 0;

 protected:
  ~request_owner() = default;
};

/// A request's claim while it is queued.
struct start_claim : core_claim {
  request* of = nullptr;
};

class request : public request_share,
                public list_member<request>,
                public std::enable_shared_from_this<request> {
 public:
  request(std::shared_ptr<request_owner> owner, core_turns& cores, request_options& settings,
          std::source_location where);

  [[nodiscard]] instant deadline() const noexcept { return deadline_; }
  [[nodiscard]] const request_owner* owner() const noexcept { return owner_.get(); }

  /// For submit(), before the request is queued. From here on the token can cancel it.
  void follow(std::stop_token stop) noexcept;

  /// For the service, as it accepts the request.
  void keep(std::shared_ptr<request_body> body) noexcept { body_ = std::move(body); }

  /// For any thread. Only the first call counts.
  void cancel(cancel_reason reason) noexcept;

  /// The same, for a caller that takes it out of the queue itself. Returns whether it was first.
  bool mark_cancelled(cancel_reason reason) noexcept;

  [[nodiscard]] bool is_cancelled() const noexcept { return cancelled_.load() != cause::none; }

  // One of these two ends it: `done` is called, and then its tickets are ready.

  /// Calls the function on this thread, which has a core for it.
  void run(thread_state& self, floating_point_mode mode) noexcept;
  /// For one that has expired or been cancelled in the queue.
  void end_unrun() noexcept;

  // For tickets.

  [[nodiscard]] subtask_state state() const noexcept { return state_.load(); }
  bool wait_until(instant limit);
  /// Of a request that has ended. That counts as taking the error.
  void rethrow_if_failed();
  /// For the last ticket, or the service if that outlasts them.
  void report_untaken_error() noexcept;

  /// While it is queued.
  [[nodiscard]] scope_info describe_for_snapshot(instant time) const;

  /// The request that the caller is part of, or whose `done` it is in. Null if none is known.
  [[nodiscard]] static const request* around_caller() noexcept;

  // Guarded by the lock of core_turns.
  start_claim start;
  bool is_in_queue = false;

 private:
  struct stopper {
    void operator()() const noexcept { target->cancel(cancel_reason::stop_token); }
    request* target;
  };

  struct waiter : list_member<waiter> {
    wake_signal signal;
    bool is_listed = true;
  };

  request_end call_function() noexcept;
  void call_in_region(cancel_scope& region);
  void end(request_end how, bool has_run) noexcept;
  void report(const std::exception_ptr& error, const char* why) noexcept;
  [[nodiscard]] std::string describe() const;

  const std::shared_ptr<request_owner> owner_;
  const std::string name_;
  const std::source_location location_;
  const instant deadline_;
  const instant submitted_;  // coarse

  std::shared_ptr<request_body> body_;
  std::optional<std::stop_callback<stopper>> stop_link_;
  std::exception_ptr error_;  // published by `state_`
  std::atomic<bool> is_error_taken_{false};
  std::atomic<subtask_state> state_{subtask_state::unavailable};

  // A canceller sets the cause and then looks for the region, which does it the other way round.
  std::atomic<cause> cancelled_{cause::none};
  spin_lock lock_;                  // guards the rest
  cancel_scope* region_ = nullptr;  // while the function is running
  intrusive_list<waiter> waiters_;
};

}  // namespace taskscope::detail
