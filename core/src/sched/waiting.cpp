#include "sched/waiting.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "cancel/host_watch.hpp"
#include "sched/algorithm_help.hpp"
#include "sched/blocking_guard.hpp"
#include "sched/execution.hpp"
#include "sched/helping.hpp"
#include "sched/offering.hpp"
#include "sched/own_threads.hpp"
#include "sched/stealing.hpp"

namespace taskscope::detail {
namespace {

using namespace std::chrono_literals;

std::size_t finished_count(const scope_node& scope) noexcept {
  return scope.own_lane.finished.load(std::memory_order_relaxed) + scope.finished_elsewhere.load();
}

bool has_room(const scope_node& scope) noexcept {
  // In this order, since other tasks may be forking: the difference is never negative.
  const std::size_t finished = finished_count(scope);
  return scope.forked.load(std::memory_order_relaxed) - finished < scope.rules->max_pending;
}

// Each round of wait() does the first of these that it can:
//
//   1. It ends, or runs its own queue.
//   2. It searches below, and helps. If a fork has woken it, it first waits for `delay_`, which
//      doubles whenever that help did not pay.
//   3. It helps with a TBB algorithm that the search saw, unless its last try only spun.
//   4. It rests for `rest_`, which doubles each time: at first spinning, and then asleep. It sleeps
//      without a limit unless some subtask might yet begin an algorithm.
class waiter {
 public:
  enum class goal : bool { room, end };

  waiter(scope_node& scope, goal wanted) noexcept
      : scope_(scope),
        self_(*scope.thread),
        goal_(wanted),
        plan_{.domain = scope.line().domain, .has_slot = !self_.has_private_arena} {
    if (scope.rules->arena == nullptr || scope.rules->arena->is_caller_inside()) return;
    // Descendants may have come back to the arena that the owner is in.
    const frame around = surroundings(self_.here());
    plan_.agents_domain =
        std::exchange(plan_.domain, around.in_domain ? around.inherited->domain : nullptr);
  }

  void wait() noexcept {
    const exception_baseline baseline(self_);
    for (bool looks = is_outside();;) {
      const bool was_raised = scope_.signal.take();
      looks = looks || was_raised;
      const status found = inspect();
      if (found == status::done) break;
      if (found == status::own_work) {
        do_own_work();
      } else if (!looks || !help(was_raised)) {
        idle();
        looks = true;
      }
    }
    if (goal_ == goal::room) pass_on_wakeup();
    if (watches_hosts_) unwatch_hosts(scope_.cancellation.hosts());
  }

 private:
  enum class status : std::uint8_t { done, own_work, elsewhere };

  static constexpr nanoseconds shortest_delay = 500ns;
  // A joiner that has nothing to do looks again after 4 µs, and then ever less often. It spins for
  // about as long as two wake-ups take, and sleeps after that.
  static constexpr nanoseconds shortest_rest = 4us;
  static constexpr nanoseconds longest_spin = 64us;
  static constexpr nanoseconds longest_rest = 32ms;

  [[nodiscard]] bool is_outside() const noexcept { return plan_.agents_domain != nullptr; }

  // With `own_work` comes one of the scope's slots.
  status inspect() noexcept {
    if (goal_ == goal::room && has_room(scope_)) return status::done;
    // What is only to be discarded needs no slot in the scope's arena.
    const bool may_run = scope_.rules->threads == nullptr && (!is_outside() || poll_cancel(scope_));
    const owner_guard guard(self_);
    if (!scope_.own_lane.queue.empty()) {
      if (!may_run || !scope_.has_free_slot()) return status::elsewhere;
      scope_.take_slot();
      return status::own_work;
    }
    if (goal_ == goal::room || !scope_.is_done()) return status::elsewhere;
    scope_.seal();
    return status::done;
  }

  void do_own_work() noexcept {
    pass_on_wakeup();
    // At the limit, a few at a time: the queue must not run dry while the owner is away.
    const scope_rules& rules = *scope_.rules;
    drain(scope_,
          goal_ == goal::end ? unlimited : std::clamp<std::size_t>(rules.max_pending / 8, 1, 256));
    if (rules.max_concurrency == 0) return;
    const owner_guard guard(self_);
    scope_.return_slot();
  }

  // Returns false if it has searched, and found no subtask to run.
  bool help(bool was_raised) noexcept {
    // Where subtasks are tiny, their owner is quicker undisturbed.
    if (was_raised && delay_ != 0ns && spin_for(delay_, [this] { return scope_.holds() == 0; })) {
      delay_ = 0ns;
      return true;
    }
    plan_.assumes_algorithms = rest_ > longest_spin && !bridge::can_see_children();
    found_ = search_below(scope_, plan_);
    if (found_.agents.has_subtask) scope_.rules->arena->send_agent();
    bool paid = false;
    if (found_.work) {
      pass_on_wakeup();
      const bool once = goal_ == goal::room && found_.work.scope == &scope_;
      paid = help_with(self_, found_.work, once ? stay::not_at_all : stay::while_there_is_work);
      rest_ = shortest_rest;
    }
    has_slept_ = false;
    const bool must_hurry =
        paid || goal_ == goal::room || found_.own.algorithm != 0 || rest_ > longest_spin;
    if (was_raised) {
      delay_ = must_hurry ? 0ns : std::clamp<nanoseconds>(2 * delay_, shortest_delay, 32us);
    }
    return static_cast<bool>(found_.work);
  }

  // An offer wakes only one sleeping joiner. If that one gets busy, the next must look.
  void pass_on_wakeup() noexcept {
    if (std::exchange(has_slept_, false)) {
      announce_to_joiners(*scope_.own_lane.offers, scope_.line().domain);
    }
  }

  void idle() noexcept {
    const findings found = std::exchange(found_, {});
    if (found.own.algorithm != 0 && !std::exchange(has_spun_in_tbb_, false)) {
      has_spun_in_tbb_ = !algorithms_.run(scope_.signal, found.own.algorithm);
      if (has_spun_in_tbb_) rest_ = std::max(rest_, 2 * longest_spin);
      return;
    }
    if (rest_ <= longest_spin) {
      if (spin_for(rest_, [this] { return scope_.signal.is_raised(); })) {
        return scope_.prefetch_locked();  // the last helper had it all, and inspect() is next
      }
    } else {
      const bool polls = found.own.may_get_algorithm || found.agents.may_get_algorithm;
      if (sleep_until(polls ? now() + rest_ : never)) return;
    }
    if (found.agents.algorithm != 0) scope_.rules->arena->send_agent();
    rest_ = std::min(2 * rest_, longest_rest);
  }

  // Returns whether the signal was raised.
  bool sleep_until(instant time) noexcept {
    if (is_outside() && !watches_hosts_) {
      try {
        watch_hosts(scope_.cancellation.hosts());
        watches_hosts_ = true;
      } catch (const std::exception&) {
        time = std::min(time, now() + longest_rest);
      }
    }
    const blocking_guard blocked(self_, wait_kind::internal);
    scope_.signal.sleep_until(time);
    has_slept_ = true;
    return scope_.signal.is_raised();
  }

  scope_node& scope_;
  thread_state& self_;
  goal goal_;
  search_plan plan_;
  findings found_;  // by the last search, if the joiner has not rested since
  algorithm_help algorithms_;
  nanoseconds delay_ = goal_ == goal::end && scope_.rules->arena == nullptr ? shortest_delay : 0ns;
  nanoseconds rest_ = shortest_rest;
  bool has_spun_in_tbb_ = false;
  bool has_slept_ = false;
  bool watches_hosts_ = false;
};

}  // namespace

[[gnu::noinline]] void wait_for_subtasks(scope_node& scope) noexcept {
  waiter(scope, waiter::goal::end).wait();
  if (scope.rules->threads != nullptr) scope.rules->threads->join_all();
}

[[gnu::noinline]] void make_room(scope_node& scope) noexcept {
  if (!has_room(scope)) {
    scope.wants_room.store(true);
    waiter(scope, waiter::goal::room).wait();
    scope.wants_room.store(false, std::memory_order_relaxed);
    offer_if_wanted(scope.own_lane);
  }
  // Other forkers use up room too, so with them the owner checks every time.
  if (!scope.rules->any_task_may_fork) {
    const std::size_t finished = finished_count(scope);
    scope.room_until = finished + std::min(scope.rules->max_pending, unlimited - finished);
  }
}

}  // namespace taskscope::detail
