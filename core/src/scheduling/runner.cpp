#include "scheduling/runner.hpp"

#include <array>
#include <optional>
#include <thread>

#include "model/tree_walk.hpp"
#include "scheduling/lookout.hpp"
#include "scheduling/stealing.hpp"

namespace taskscope::detail {
namespace {

using namespace std::chrono_literals;

// Whether this thread, which is in a TBB wait without isolation, must leave the station's work
// alone: the code beneath that wait may hold a lock that the work needs. That goes for all work on
// top of a subtask or hook, which gets here through task_arena::execute() or a flow graph; and for
// a scope's work on top of its owner.
bool must_decline(const thread_state& self, const station& source) noexcept {
  if (self.running->hook || self.running_lane() != nullptr) return true;
  if (self.top == &self.bottom) return false;
  for (const station* next = &source; next != nullptr; next = next->upstream) {
    if (next->base.thread == &self) return true;
  }
  return false;
}

// The station's oldest lane with something to steal, or null. The caller holds its thread's lock.
lane* oldest_work(station& source) noexcept {
  lane* found = nullptr;
  walk_thread(source.base, [&](lane& next) {
    if (can_steal(next) && next.outlet == &source) found = &next;
    return found != nullptr;
  });
  return found;
}

// The same, for one who has the station's errand. If there is no work, or nobody `can_come` for it,
// the errand ends, and the next fork sends a runner.
const lane* keep_or_give_up(station& source, bool can_come = true) noexcept {
  const lane* const found = can_come ? oldest_work(source) : nullptr;
  if (found == nullptr) {
    source.runner_out = false;
    source.attention = true;
  }
  return found;
}

void retry_errand(const bridge::errand& job) noexcept;

// To the arena's shared queue: in this thread's deque the errand would be popped again at once,
// ahead of the tasks that the thread is waiting for, and of those that others have enqueued.
void pass_on(const bridge::errand& job) noexcept {
  bridge::enqueue({retry_errand, job.thread, job.station_id, job.scope, nullptr});
}

// One thread's visits to another, from picking up a runner until it returns to TBB.
class thief {
 public:
  thief(thread_state& self, const bridge::errand& job) noexcept
      : self_(self),
        victim_(*static_cast<thread_state*>(job.thread)),
        sender_(job.sender),
        lookout_(job),
        errand_(job) {}

  // Returns false if it had to leave some work to another thread.
  bool run() noexcept {
    do {
      pace timing = lookout_.wait(self_);
      if (leave_by_ == never) leave_by_ = timing.time() + time_slice;
      visit(timing);
      lookout_.report(timing.has_paid());
      if (errand_ && now() >= leave_by_) hand_back();
    } while (errand_ || lookout_.is_watching());
    return !declined_;
  }

 private:
  static constexpr nanoseconds time_slice = 100us;

  struct haul {
    loot work;
    std::optional<guest> here;
  };

  void visit(pace& timing) noexcept {
    haul taken;
    std::array<std::optional<bridge::errand>, 2> left;
    {
      const thread_guard guard(victim_);
      if (station* source = finish_errand()) left[0] = rob(*source, timing, taken);
      if (station* source = lookout_.sign_off()) left[1] = rob(*source, timing, taken);
    }
    for (const std::optional<bridge::errand>& job : left) {
      if (job) pass_on(*job);
    }
    if (!taken.here) return;
    work_on(*taken.here, taken.work, timing);
    // Now, as the owner wants the lock as soon as its last guest has left.
    look_again(*taken.work.scope, timing);
    taken.here->detach();
  }

  // Returns an errand for another thread, if this one cannot see to the station's work.
  std::optional<bridge::errand> rob(station& source, pace& timing, haul& taken) noexcept {
    const bool declines = must_decline(self_, source);
    const bool may_take = !declines && !taken.here;
    if (lane* const oldest = oldest_work(source); oldest != nullptr && may_take) {
      if (oldest->floor == victim_.top) timing.trust_step();
      taken.work = take(
          *oldest, timing.begin(oldest->queue.front().ops, oldest->queue.size(), self_.learnt));
      scope_node& scope = *taken.work.scope;
      taken.here.emplace(lane_kind::helper, self_, scope, *scope.task.inherited);
      if (scope.thread == &victim_) taken.here->enlist();
    }
    if (keep_or_give_up(source, may_take || bridge::can_enqueue()) == nullptr) return std::nullopt;
    if (may_take) {
      errand_ = errand_to(source);
      return std::nullopt;
    }
    declined_ = declined_ || declines;
    return source.errand();
  }

  // Meanwhile its errand is out as a runner of its own, for a third thread to pick up.
  void work_on(guest& here, const loot& work, pace& timing) noexcept {
    std::optional<bridge::runner> relay;
    if (errand_) {
      relay.emplace(here.scope->context).prepare(*errand_);
      relay->spawn(nullptr);
    }
    work_as(here, work, stay::while_it_pays, timing, leave_by_);
    if (relay && !relay->take_back()) errand_.reset();
    self_.learnt = timing.learnt();
  }

  void look_again(const scope_node& scope, const pace& timing) noexcept {
    const thread_guard guard(victim_);
    station* const source = finish_errand();
    if (const lane* const oldest = source != nullptr ? keep_or_give_up(*source) : nullptr) {
      errand_ = errand_to(*source);
      if (oldest != &scope || !timing.leaves_to_owner(oldest->queue.size())) return;
    }
    if (timing.time() >= leave_by_) return;
    // Visits on the bell are the cheap ones, so they get a trial of their own.
    if (timing.has_paid() || (timing.shows_promise() && unpaid_stays_++ < 2)) lookout_.stay_on();
  }

  // A worker makes way for enqueued tasks. A thread that is waiting for tasks of its own might
  // never take the errand from that queue again, so there the station's runner carries it.
  void hand_back() noexcept {
    if (self_.here().loop == nullptr && bridge::can_enqueue()) {
      return pass_on(*std::exchange(errand_, std::nullopt));
    }
    station* source = nullptr;
    {
      const thread_guard guard(victim_);
      source = finish_errand();
      // With work left it has not been recalled yet, and a prepared runner keeps it alive.
      if (source == nullptr || keep_or_give_up(*source) == nullptr) return;
      source->runner.prepare(errand_to(*source));
    }
    source->runner.spawn(nullptr);
  }

  // The station that it was sent to, if that is still there. The caller holds the victim's lock.
  station* finish_errand() noexcept {
    const std::optional<bridge::errand> job = std::exchange(errand_, std::nullopt);
    const lane* const base = job ? victim_.find(job->station_id) : nullptr;
    return base != nullptr ? base->outlet : nullptr;
  }

  // An enqueued errand may have brought this thread from another arena than the station's.
  [[nodiscard]] bridge::errand errand_to(const station& source) const noexcept {
    bridge::errand job = source.errand();
    job.sender = sender_;
    return job;
  }

  thread_state& self_;
  thread_state& victim_;
  const bridge::dispatcher* sender_;
  lookout lookout_;
  std::optional<bridge::errand> errand_;  // set while a station counts on this thread to come
  instant leave_by_ = never;
  int unpaid_stays_ = 0;
  bool declined_ = false;
};

bool try_errand(const bridge::errand& job) noexcept {
  if (thread_state* const self = try_this_thread()) return thief(*self, job).run();
  if (bridge::can_enqueue()) pass_on(job);
  return false;
}

void retry_errand(const bridge::errand& job) noexcept {
  // An outermost wait takes from the shared queue too, so leave the errand there for a moment.
  if (!try_errand(job)) std::this_thread::sleep_for(50us);
}

}  // namespace

void run_errand(const bridge::errand& job) noexcept { try_errand(job); }

}  // namespace taskscope::detail
