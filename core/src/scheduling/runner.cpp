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

// Calls `found` on the station's lanes that have something to steal, oldest first, until it returns
// true. The caller holds the lock of the station's thread.
template <lane_visitor Found>
bool find_work(station& source, Found found) noexcept {
  return walk_thread(source.base, [&](lane& next) {
    return can_steal(next) && &next.outlet() == &source && found(next);
  });
}

void give_up(station& source) noexcept {
  source.runner_out = false;
  source.attention = true;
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
        lookout_(job),
        errand_(job),
        fills_arena_(job.sender != nullptr && tbb::this_task_arena::max_concurrency() == 2) {}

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
    look_again(*taken.here->scope, timing);
    taken.here->detach();
  }

  // Where no worker would take the errand from the shared queue, the station's runner carries it.
  void hand_back() noexcept {
    if (bridge::can_enqueue()) return pass_on(*std::exchange(errand_, std::nullopt));
    station* source = nullptr;
    {
      const thread_guard guard(victim_);
      source = finish_errand();
      if (source == nullptr) return;
      // With work left it has not been recalled yet, and a prepared runner keeps it alive.
      if (!find_work(*source, [](lane& /*next*/) { return true; })) return give_up(*source);
      source->runner.prepare(source->errand());
    }
    source->runner.spawn(nullptr);
  }

  // The station that it was sent to, if that is still there. The caller holds the victim's lock.
  station* finish_errand() noexcept {
    const std::optional<bridge::errand> job = std::exchange(errand_, std::nullopt);
    const lane* const base = job ? victim_.find(job->station_id) : nullptr;
    return base != nullptr ? &base->outlet() : nullptr;
  }

  // Returns an errand for another thread, if this one cannot see to the station's work.
  std::optional<bridge::errand> rob(station& source, pace& timing, haul& taken) noexcept {
    const bool declines = must_decline(self_, source);
    const bool may_take = !declines && !taken.here;
    const bool more = find_work(source, [&](lane& next) {
      if (!may_take || taken.here) return true;
      if (next.floor == victim_.top) timing.trust_step();
      const loot& work = taken.work =
          take(next, timing.begin(next.queue.front().ops, next.queue.size(), self_.learnt));

      taken.here.emplace(lane_kind::helper, self_, *work.scope, *work.scope->task.inherited);
      if (work.scope->thread == &victim_) {
        // A runner could only reach the owner, which would decline it, and helps without one.
        taken.here->own_station.runner_out = fills_arena_;
        taken.here->enlist();
      }
      return can_steal(next);
    });
    if (more && may_take) {
      errand_ = source.errand();
    } else if (more && bridge::can_enqueue()) {
      declined_ = declined_ || declines;
      return source.errand();
    } else {
      give_up(source);
    }
    return std::nullopt;
  }

  // Meanwhile its errand is out as a runner of its own, for a third thread to pick up.
  void work_on(guest& here, const loot& work, pace& timing) noexcept {
    std::optional<bridge::runner> relay;
    if (errand_ && !fills_arena_) {
      relay.emplace(here.scope->context).prepare(*errand_);
      relay->spawn(nullptr);
    }
    work_as(here, work, stay::while_it_pays, timing, leave_by_);
    if (relay && !relay->take_back()) errand_.reset();
    self_.learnt = timing.learnt();
  }

  void look_again(const scope_node& scope, const pace& timing) noexcept {
    const thread_guard guard(victim_);
    bool can_wait = true;
    if (station* const source = finish_errand()) {
      const bool more = find_work(*source, [&](const lane& next) {
        can_wait = &next == &scope && timing.leaves_to_owner(next.queue.size());
        return true;
      });
      if (more) {
        errand_ = source->errand();
      } else {
        give_up(*source);
      }
    }
    if (!can_wait || timing.time() >= leave_by_) return;
    // Visits on the bell are the cheap ones, so they get a trial of their own.
    if (timing.has_paid() || (timing.shows_promise() && unpaid_stays_++ < 2)) lookout_.stay_on();
  }

  thread_state& self_;
  thread_state& victim_;
  lookout lookout_;
  std::optional<bridge::errand> errand_;  // set while a station counts on this thread to come
  bool fills_arena_;                      // with the victim, it holds all the slots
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
