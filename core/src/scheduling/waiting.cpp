#include "scheduling/waiting.hpp"

#include <algorithm>
#include <optional>
#include <thread>

#include "model/tree_walk.hpp"
#include "platform/finally.hpp"
#include "scheduling/execution.hpp"
#include "scheduling/queueing.hpp"
#include "scheduling/stealing.hpp"
#include "threads/own_threads.hpp"
#include "threads/vacancy.hpp"

namespace taskscope::detail {
namespace {

using namespace std::chrono_literals;

std::size_t finished_count(const scope_node& scope) noexcept {
  return scope.finished.load(std::memory_order_relaxed) + scope.finished_elsewhere.load();
}

bool has_room(const scope_node& scope) noexcept {
  // In this order, since other tasks may be forking: the difference is never negative.
  const std::size_t finished = finished_count(scope);
  return scope.forked.load(std::memory_order_relaxed) - finished < scope.max_pending;
}

/// Spins until `done` or `limit`. It soon yields too, in case threads outnumber cores.
template <std::predicate Condition>
bool spin_for(nanoseconds limit, Condition done) noexcept {
  const instant start = now();
  for (nanoseconds spent{}; spent < limit; spent = now() - start) {
    if (done()) return true;
    if (spent < 10us) {
      cpu_relax();
    } else {
      std::this_thread::yield();
    }
  }
  return done();
}

class waiter {
 public:
  enum class goal : bool { room, end };

  waiter(scope_node& scope, goal wanted) noexcept : scope_(scope), goal_(wanted) {}

  void wait() noexcept {
    thread_state& self = *scope_.thread;
    const finally restore(
        [&self, outer = self.exceptions_at_wait] { self.exceptions_at_wait = outer; });
    self.exceptions_at_wait = self.exceptions_in_flight();
    if (scope_.arena == nullptr) {
      work_until_done();
    } else if (inspect() != status::done || (goal_ == goal::end && runner().is_queued())) {
      bridge::execute_in(*scope_.arena, [this] { work_until_done(); });
    }
  }

 private:
  enum class status : std::uint8_t { done, own_work, elsewhere };

  static constexpr nanoseconds least_patience = 500ns;

  [[nodiscard]] bridge::runner& runner() const noexcept { return scope_.own_station.runner; }

  [[nodiscard]] bool runs_own_queue() const noexcept {
    return scope_.arena == nullptr && scope_.threads == nullptr;
  }

  // With `own_work` comes one of the scope's slots.
  status inspect() noexcept {
    if (goal_ == goal::room && has_room(scope_)) return status::done;
    const thread_guard guard(*scope_.thread);
    if (!scope_.queue.empty()) {
      if (!runs_own_queue() || !scope_.has_free_slot()) return status::elsewhere;
      if (scope_.max_concurrency != 0) ++scope_.slots_taken;
      return status::own_work;
    }
    if (goal_ == goal::room || scope_.holds.load(std::memory_order_relaxed) != 0) {
      return status::elsewhere;
    }
    scope_.sealed = true;
    return status::done;
  }

  void work_until_done() noexcept {
    bool look = scope_.arena != nullptr;
    for (;;) {
      look = scope_.signal.take() || look;
      const status found = inspect();
      if (found == status::done) break;
      if (found == status::own_work) {
        do_own_work();
      } else if (!look || !help()) {
        look = idle();
      }
    }
    if (goal_ == goal::end && scope_.arena != nullptr) runner().take_back();
  }

  void do_own_work() noexcept {
    // At the limit, a few at a time: the queue must not run dry while the owner is away.
    drain(scope_, goal_ == goal::end ? scope_node::unlimited
                                     : std::clamp<std::size_t>(scope_.max_pending / 8, 1, 256));
    if (scope_.max_concurrency == 0) return;
    const owner_guard guard(*scope_.thread);
    --scope_.slots_taken;
  }

  // Runs a subtask of the scope or a descendant, and returns true, if there is one to take.
  bool help() noexcept {
    // Where work comes in crumbs, its owner is quicker undisturbed.
    if (patience_ != 0ns && spin_for(patience_, [this] { return has_probably_ended(); })) {
      patience_ = 0ns;
      return true;
    }
    thread_state* const self = try_this_thread();  // an arena may have lent another thread
    pace timing;
    const loot work = self != nullptr ? search() : loot{};
    bool paid = false;
    if (work) {
      const bool once = goal_ == goal::room && work.scope == &scope_;
      guest here = guest_for(*self, work);
      work_as(here, work, once ? stay::not_at_all : stay::while_there_is_work, timing);
      here.detach();
      paid = timing.has_paid();
      nap_ = 0ns;
    }
    const bool must_hurry = paid || goal_ == goal::room || algorithm_ != 0;
    patience_ = must_hurry ? 0ns : std::clamp<nanoseconds>(2 * patience_, least_patience, 32us);
    return static_cast<bool>(work);
  }

  [[nodiscard]] bool has_probably_ended() const noexcept {
    return scope_.holds.load(std::memory_order_relaxed) == 0;
  }

  loot search() noexcept {
    const lineage& mine = *scope_.task.inherited;
    loot work;
    algorithm_ = 0;
    auto visit = [&](lane& next) {
      if (!next.has_subtasks() || next.task.inherited->domain != mine.domain) return false;
      if (can_steal(next)) {
        // A guest's queue is one batch, and is not come back to.
        work = take(next, next.is_guest() ? scope_node::unlimited : 1);
        return true;
      }
      next.outlet->attention = true;
      // The last such lane on a thread is the innermost, which is the one that is running.
      if (next.floor != nullptr && next.thread->blocked == 0 &&
          next.task.inherited->slotless == mine.slotless &&
          bridge::has_children(next.thread->neutral)) {
        next.watched = true;
        algorithm_ = next.isolation();
      }
      return false;
    };
    thread_guard guard(*scope_.thread);
    walk(guard, scope_, visit);
    if (work) algorithm_ = 0;
    return work;
  }

  // Waits for the signal. Returns whether to search even if it has not been raised: nothing tells
  // of a TBB algorithm that starts in a subtask, so the waiter looks for one, ever less often.
  bool idle() noexcept {
    constexpr nanoseconds spin_time = 100us;  // about two wake-ups from a sleep
    if (const bridge::tag isolation = std::exchange(algorithm_, 0); isolation != 0) {
      scope_.signal.help(isolation);
    } else if (nap_ == 0ns) {
      if (!spin_for(spin_time, [&] { return scope_.signal.is_raised(); })) nap_ = spin_time;
      scope_.prefetch_locked();  // the last guest had it all, and inspect() is next
    } else {
      if (current_thread != nullptr) current_thread->lock.unbias();
      // While a task of the tree is blocked, a joiner that sleeps leaves a vacancy too. Otherwise
      // it could be the one thread that counts as working, and queued subtasks would never start.
      std::optional<vacancy> away;
      const vacancy_count& count = scope_.task.inherited->root->vacancies;
      if (current_thread != nullptr && (count.any() || count.spares.load() != 0)) {
        away.emplace(*current_thread);
      }
      scope_.signal.sleep_until(now() + nap_);
      nap_ = std::min<nanoseconds>(2 * nap_, 50ms);
    }
    return true;
  }

  scope_node& scope_;
  goal goal_;
  bridge::tag algorithm_ = 0;  // a running subtask that may have TBB tasks to share
  nanoseconds patience_ = goal_ == goal::end ? least_patience : 0ns;
  nanoseconds nap_{};  // 0 while it still spins
};

}  // namespace

[[gnu::noinline]] void wait_for_subtasks(scope_node& scope) noexcept {
  scope.mark_for_cleaning();
  waiter(scope, waiter::goal::end).wait();
  if (scope.threads != nullptr) scope.threads->join_all();
}

[[gnu::noinline]] void make_room(scope_node& scope) noexcept {
  if (!has_room(scope)) {
    scope.wants_room.store(true);
    waiter(scope, waiter::goal::room).wait();
    scope.wants_room.store(false, std::memory_order_relaxed);
    offer_if_wanted(scope);
  }
  // Other forkers use up room too, so with them the owner checks every time.
  if (!scope.any_task_may_fork) {
    const std::size_t finished = finished_count(scope);
    scope.room_until = finished + std::min(scope.max_pending, scope_node::unlimited - finished);
  }
}

}  // namespace taskscope::detail
