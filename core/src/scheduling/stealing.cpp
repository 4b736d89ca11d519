#include "scheduling/stealing.hpp"

#include <algorithm>

#include "model/record_life.hpp"
#include "platform/hints.hpp"
#include "scheduling/execution.hpp"
#include "scheduling/queueing.hpp"

namespace taskscope::detail {
namespace {

subtask_queue take_batch(lane& source, std::size_t most) noexcept {
  subtask_queue batch;
  for (std::size_t count = std::min(most, (source.queue.size() + 1) / 2); count != 0; --count) {
    subtask_record& record = source.queue.pop_front();
    if (count > 6) prefetch_onward(&record, record.next);
    mark_shared(record);
    batch.push_back(record);
  }
  return batch;
}

subtask_queue take_more(scope_node& scope, std::size_t most) noexcept {
  if (most == 0 && scope.max_concurrency == 0) return {};
  bool abandons = false;
  {
    const thread_guard guard(*scope.thread);
    const subtask_queue batch = take_batch(scope, most);
    if (!batch.empty() || scope.max_concurrency == 0) return batch;
    --scope.slots_taken;
    abandons = !scope.queue.empty();
  }
  if (abandons) advertise(scope);  // those who found no free slot have stopped looking
  return {};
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
      return !timing.is_overdue() && (timing.pays() || owner_is_stuck) ? most : 0;
    case stay::while_standing_in:
      return is_standing_in(scope) ? 1 : 0;
    case stay::while_there_is_work:
      return most;
    case stay::not_at_all:
      break;
  }
  return 0;
}

}  // namespace

loot take(lane& source) noexcept {
  scope_node& scope = *source.scope;
  scope.hold();
  if (scope.max_concurrency != 0) ++scope.slots_taken;
  return {&scope, take_batch(source, 1)};
}

void serve(guest& here, subtask_queue batch, stay policy, pace& timing) noexcept {
  scope_node& scope = *here.scope;
  here.attach();

  for (std::uint32_t steps = scope.thread->steps.load(std::memory_order_relaxed); !batch.empty();) {
    run_batch(here, batch);
    timing.note(batch.size(), here.sample_time);
    // An owner that is busy with one long thing is not slowed by losing tiny ones.
    const std::uint32_t before =
        std::exchange(steps, scope.thread->steps.load(std::memory_order_relaxed));
    const bool owner_is_stuck = steps == before;
    batch = take_more(scope, appetite(scope, policy, timing, owner_is_stuck));
  }
  here.own_station.recall();
  here.detach();
}

}  // namespace taskscope::detail
