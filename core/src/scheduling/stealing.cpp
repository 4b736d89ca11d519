#include "scheduling/stealing.hpp"

#include <algorithm>

#include "model/record_life.hpp"
#include "platform/hints.hpp"
#include "scheduling/execution.hpp"
#include "scheduling/queueing.hpp"

namespace taskscope::detail {
namespace {

std::uint32_t steps_of(const thread_state& thread) noexcept {
  return thread.steps.load(std::memory_order_relaxed);
}

subtask_queue take_batch(lane& source, std::size_t most) noexcept {
  subtask_queue batch;
  if (!source.queue.empty()) prefetch_for_writing(&source.queue.front());
  for (std::size_t count = std::min(most, (source.queue.size() + 1) / 2); count != 0; --count) {
    subtask_record& record = source.queue.pop_front();
    prefetch_onward(&record, record.next, count - 1);
    mark_shared(record);
    batch.push_back(record);
  }
  return batch;
}

void run_batch(guest& here, const subtask_queue& batch) noexcept {
  // Time the second subtask, if there is one: the first finds the caches cold.
  here.sample = batch.size() > 1 ? batch.front().next : &batch.front();
  here.sample_time.reset();
  {
    const owner_guard guard(*here.thread);
    here.queue = batch;
  }
  if (batch.size() > 1) offer_if_wanted(here);
  drain(here, scope_node::unlimited);
}

bool is_standing_in(const scope_node& scope) noexcept {
  const vacancy_count& count = scope.task.inherited->root->vacancies;
  return count.spares.load(std::memory_order_relaxed) <=
         count.blocked.load(std::memory_order_relaxed);
}

std::size_t appetite(const scope_node& scope, stay policy, const pace& timing,
                     bool owner_is_stuck) noexcept {
  // Under a limit a batch could not be taken again, as that needs a slot.
  const std::size_t most = scope.max_concurrency != 0 ? 1 : timing.next_batch();
  switch (policy) {
    case stay::while_it_pays:
      // Discarding is quicker for the owner, which has the records in its cache.
      if (scope.why.load(std::memory_order_relaxed) != cause::none) return 0;
      if (owner_is_stuck) return most;
      return timing.wants_more() && !timing.leaves_to_owner(scope.queue.size()) ? most : 0;
    case stay::while_standing_in:
      return is_standing_in(scope) ? 1 : 0;
    case stay::while_there_is_work:
      return most;
    case stay::not_at_all:
      break;
  }
  return 0;
}

// Replaces the batch, which has been run.
void take_more(loot& work, stay policy, const pace& timing) noexcept {
  scope_node& scope = *work.scope;
  bool abandons = false;
  {
    const thread_guard guard(*scope.thread);
    // An owner that is busy with one long thing is not slowed by losing tiny ones.
    const std::uint32_t before = std::exchange(work.owner_steps, steps_of(*scope.thread));
    work.batch = take_batch(scope, appetite(scope, policy, timing, work.owner_steps == before));
    if (!work.batch.empty() || scope.max_concurrency == 0) return;
    --scope.slots_taken;
    abandons = !scope.queue.empty();
  }
  if (abandons) advertise(scope);  // those who found no free slot have stopped looking
}

}  // namespace

loot take(lane& source, std::size_t most) noexcept {
  scope_node& scope = *source.scope;
  scope.hold();
  if (scope.max_concurrency != 0) ++scope.slots_taken;
  return {&scope, take_batch(source, scope.max_concurrency != 0 ? 1 : most),
          steps_of(*scope.thread)};
}

void work_as(guest& here, loot work, stay policy, pace& timing, instant until) noexcept {
  here.attach();
  const bridge::floating_point_guard mode(work.scope->context);
  while (!work.batch.empty()) {
    const std::uint32_t before = steps_of(*here.thread);
    const bool takes_locks =
        work.scope->needs != grade::plain || work.batch.front().ops->heap_alignment != 0;
    run_batch(here, work.batch);
    work.scope->prefetch_locked();
    timing.note({.count = work.batch.size(),
                 .steps = steps_of(*here.thread) - before,
                 .sample = here.sample_time,
                 .takes_locks = takes_locks});
    take_more(work, timing.time() < until ? policy : stay::not_at_all, timing);
  }
  here.own_station.recall();
}

}  // namespace taskscope::detail
