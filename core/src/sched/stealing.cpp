#include "sched/stealing.hpp"

#include <utility>

#include "sched/execution.hpp"
#include "sched/offering.hpp"
#include "sched/spare_demand.hpp"
#include "sched/turn_holder.hpp"

namespace taskscope::detail {
namespace {

std::uint32_t steps_of(const thread_state& thread) noexcept {
  return thread.steps.load(std::memory_order_relaxed);
}

void run_batch(lane& here, const stolen_batch& work, batch_sizer& sizer) noexcept {
  const subtask_queue& batch = work.subtasks;
  // Time the second subtask, if there is one: the first finds the caches cold.
  here.sample = batch.size() > 1 ? batch.front().next : &batch.front();
  here.sample_time.reset();
  {
    const owner_guard guard(here.thread());
    here.queue = batch;
  }
  if (batch.size() > 1) offer_if_wanted(here);
  drain_in_context(here, unlimited);
  work.scope->prefetch_locked();
  sizer.note({.count = batch.size(),
              .end = now(),
              .sample = here.sample_time,
              .lock_wait = time_lost_to_locks});
}

std::size_t next_batch_size(const scope_node& scope, stay policy, const batch_sizer& sizer,
                            bool owner_is_stuck) noexcept {
  if (policy == stay::not_at_all || scope.waiting_for_hooks.load(std::memory_order_relaxed) != 0) {
    return 0;
  }
  // Under a limit a batch could not be taken again, as that needs a slot.
  const std::size_t most = scope.rules->max_concurrency != 0 ? 1 : sizer.next_batch_size();
  if (policy == stay::while_there_is_work) return most;
  // Discarding is quicker for the owner, which has the records in its cache.
  if (scope.cancellation.recorded() != cause::none) return 0;
  // An owner that is busy with one long thing is not slowed by losing tiny ones.
  if (owner_is_stuck) return most;
  return sizer.has_paid() && !sizer.leaves_to_owner(scope.own_lane.queue.size()) ? most : 0;
}

// Replaces the batch, which has been run.
void take_more(stolen_batch& work, stay policy, const batch_sizer& sizer) noexcept {
  scope_node& scope = *work.scope;
  bool abandons = false;
  {
    const thread_guard guard(*scope.thread);
    const std::uint32_t before = std::exchange(work.owner_steps, steps_of(*scope.thread));
    work.subtasks = take_oldest(scope.own_lane,
                                next_batch_size(scope, policy, sizer, work.owner_steps == before));
    if (!work.subtasks.empty() || scope.rules->max_concurrency == 0) return;
    scope.return_slot();
    abandons = !scope.own_lane.queue.empty();
  }
  if (abandons) advertise(scope);  // those who found no free slot have stopped looking
}

}  // namespace

void work_as(helper& here, stolen_batch work, stay policy, batch_sizer& sizer,
             instant until) noexcept {
  here.attach();
  enter_context_of(here.own_lane, [&] {
    while (!work.subtasks.empty()) {
      run_batch(here.own_lane, work, sizer);
      const bool must_leave =
          sizer.time() >= until || (until != never && is_called_away(*here.thread));
      take_more(work, must_leave ? stay::not_at_all : policy, sizer);
    }
  });
  if (here.own_offers.has_runner()) withdraw_runner(here.own_offers);
}

void leave(helper& here) noexcept {
  scope_node& scope = here.own_lane.scope;
  here.unlink();
  wake_signal::delivery wake;
  {
    thread_guard guard(*scope.thread);
    here.delist(guard);
    // Only now, as whoever had it pinned may have listed it.
    if (rarely(here.own_offers.is_listed.load(std::memory_order_acquire))) {
      guard.unlocked([&] { here.spares->forget(here.own_offers); });
    }
    const std::size_t count = here.own_lane.finished.load(std::memory_order_relaxed);
    if (count != 0) scope.finished_elsewhere.fetch_add(count, std::memory_order_relaxed);
    wake = scope.release_locked();
  }
  wake.deliver();
}

bool help_with(helper& here, const stolen_batch& work, stay policy) noexcept {
  batch_sizer sizer(now());
  work_as(here, work, policy, sizer);
  leave(here);
  return sizer.has_paid();
}

}  // namespace taskscope::detail
