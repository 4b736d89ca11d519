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

// `steps` is the count of the scope's thread as of the last call.
subtask_queue take_more(scope_node& scope, stay policy, const pace& timing,
                        std::uint32_t& steps) noexcept {
  bool abandons = false;
  {
    const thread_guard guard(*scope.thread);
    // An owner that is busy with one long thing is not slowed by losing tiny ones.
    const std::uint32_t before =
        std::exchange(steps, scope.thread->steps.load(std::memory_order_relaxed));
    const subtask_queue batch = take_batch(scope, appetite(scope, policy, timing, steps == before));
    if (!batch.empty() || scope.max_concurrency == 0) return batch;
    --scope.slots_taken;
    abandons = !scope.queue.empty();
  }
  if (abandons) advertise(scope);  // those who found no free slot have stopped looking
  return {};
}

}  // namespace

loot take(lane& source, std::size_t most) noexcept {
  scope_node& scope = *source.scope;
  scope.hold();
  if (scope.max_concurrency != 0) ++scope.slots_taken;
  return {&scope, take_batch(source, scope.max_concurrency != 0 ? 1 : most)};
}

void work_as(guest& here, subtask_queue batch, stay policy, pace& timing, instant until) noexcept {
  scope_node& scope = *here.scope;
  const auto steps_of = [](const thread_state* thread) {
    return thread->steps.load(std::memory_order_relaxed);
  };
  here.attach();
  const bridge::floating_point_guard mode(scope.context);
  std::uint32_t owner_steps = 0;
  while (!batch.empty()) {
    const std::uint32_t own_before = steps_of(here.thread);
    run_batch(here, batch);
    scope.prefetch_locked();
    const std::uint32_t own_steps = steps_of(here.thread) - own_before;
    timing.note(batch.size(),
                own_steps - std::min(own_steps, static_cast<std::uint32_t>(batch.size())),
                here.sample_time);
    batch =
        take_more(scope, timing.time() < until ? policy : stay::not_at_all, timing, owner_steps);
  }
  here.own_station.recall();
}

}  // namespace taskscope::detail
