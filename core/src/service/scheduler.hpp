#pragma once

// A service's requests, from the queue to their end.
//
// A queued request is a claim in core_turns, whose lock also guards what is here. Under it, exactly
// one party takes the request out of the queue: a thread that will run it, or else the timer or a
// canceller, which leave it to the reaper. So each request ends once.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <taskscope/service.hpp>
#include <utility>

#include "os/alarm.hpp"
#include "report/snapshot_source.hpp"
#include "sched/core_turns.hpp"
#include "sched/size_gauge.hpp"
#include "sched/turn_holder.hpp"
#include "service/reaper.hpp"
#include "service/request.hpp"
#include "service/service_threads.hpp"

namespace taskscope::detail {

/// Requests keep it alive, so that a ticket can cancel one at any time.
class scheduler final : public request_owner,
                        public std::enable_shared_from_this<scheduler>,
                        service_threads::employer,
                        reaper::client,
                        snapshot_source {
 public:
  explicit scheduler(service_options settings);

  /// Gives up its threads and its arena. It must have been drained.
  void stop() noexcept;

  /// @throws rejected_error
  void submit(request_options& settings, const std::shared_ptr<request_body>& body,
              std::source_location where);

  void cancel_all() noexcept;
  void refuse_more() noexcept;
  void wait_until_drained() noexcept;
  [[nodiscard]] service_stats stats() const noexcept;

  /// `service "search"`, for messages.
  [[nodiscard]] std::string describe() const;

 private:
  struct assignment {
    std::shared_ptr<request> asked;      // null if it is to reap
    std::optional<steal_request> offer;  // set if it is to help
  };

  struct drainer : list_member<drainer> {
    wake_signal signal;
  };

  void withdraw(request& asked) noexcept override;
  void count(request_end how, bool has_run) noexcept override;
  void serve(thread_state& self, service_threads::member& as) noexcept override;
  void note_reaped() noexcept override;
  void ask_for_reaping() noexcept override;
  void add_to(std::vector<scope_info>& roots) override;

  void expire() noexcept;
  [[noreturn]] void reject(bool is_closed);

  // The caller of these has the guard of core_turns.
  void expire_by(instant time);
  void leave_queue(request& asked) noexcept;
  std::optional<assignment> take_work(turn_holder& holder) noexcept;
  void finish(request& asked) noexcept;
  void count_out() noexcept;

  const service_options settings_;  // with no 0 in it
  const floating_point_mode mode_ = floating_point_mode::current();
  core_turns turns_;

  // Guarded by the lock of core_turns.
  std::uint64_t last_order_ = 0;
  std::size_t unfinished_ = 0;
  std::size_t begun_ = 0;  // the size of `running_`
  intrusive_list<request> running_;
  std::uint64_t cancelled_up_to_ = 0;  // the order of the last that cancel_all() is meant for
  bool is_closed_ = false;
  size_gauge sizes_;
  std::set<std::pair<instant, request*>> deadlines_;  // of the queued
  instant next_expiry_ = never;                       // the timer will come by then
  intrusive_list<drainer> drainers_;
  request_share reaping_{turns_, priority::high};  // the claim of ask_for_reaping()

  // For stats(). They change before a ticket is ready, and so before that lock is taken.
  alignas(cache_line) std::atomic<std::uint64_t> begun_in_all_{0};
  std::atomic<std::uint64_t> ended_running_{0};
  std::array<std::atomic<std::uint64_t>, 4> endings_{};
  alignas(cache_line) std::atomic<std::size_t> queued_{0};
  std::atomic<std::uint64_t> rejected_{0};

  alarm expiry_;
  alarm timer_keeper_;  // never rings; with it the timer stays, and other alarms cannot fail
  reaper reaper_{*this};
  service_threads threads_;
};

}  // namespace taskscope::detail
