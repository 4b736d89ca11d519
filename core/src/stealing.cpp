#include "stealing.hpp"

#include <algorithm>

#include "execution.hpp"
#include "queueing.hpp"
#include "record_life.hpp"

namespace taskscope::detail {
namespace {

// A batch grows until it takes this long, which keeps the start order close to the fork order.
constexpr nanoseconds batch_time{16'000};
constexpr std::size_t largest_batch = 256;

constexpr nanoseconds longest_tiny{70};
constexpr nanoseconds shortest_coarse{2000};

subtask_queue take_batch(lane& source, std::size_t most) noexcept {
  subtask_queue batch;
  for (std::size_t count = std::min(most, (source.queue.size() + 1) / 2); count != 0; --count) {
    subtask_record& record = source.queue.pop_front();
    mark_shared(record);
    batch.push_back(record);
  }
  return batch;
}

// A guest gives up its slot only under the lock that shows it an empty queue, unless it is to take
// nothing more; and then its thread sees to what is left.
subtask_queue take_more(scope_node& scope, std::size_t most) noexcept {
  if (most == 0 && scope.max_concurrency == 0) return {};
  const thread_guard guard(*scope.thread);
  const subtask_queue batch = take_batch(scope, most);
  if (batch.empty() && scope.max_concurrency != 0) --scope.slots_taken;
  return batch;
}

void run_batch(guest& here, const subtask_queue& batch) noexcept {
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

// Sizes the batches of one guest by how long they take.
class pace {
 public:
  explicit pace(instant trusted_until) noexcept : trusted_until_(trusted_until) {}

  void note(std::size_t count) noexcept {
    const instant end = now();
    const nanoseconds took = end - std::exchange(last_, end);
    const nanoseconds each = took / static_cast<nanoseconds::rep>(count);
    grain_ = each < longest_tiny ? grain::tiny : grain::middling;
    if (each >= shortest_coarse) grain_ = grain::coarse;
    next_ = std::clamp(static_cast<std::size_t>(batch_time / (each + nanoseconds{1})),
                       std::size_t{1}, std::min(4 * count, largest_batch));
  }

  [[nodiscard]] std::size_t next_batch() const noexcept { return next_; }
  [[nodiscard]] grain last_grain() const noexcept { return grain_; }
  [[nodiscard]] bool pays() const noexcept {
    return grain_ == grain::coarse || (grain_ == grain::middling && last_ < trusted_until_);
  }

 private:
  instant trusted_until_;
  instant last_ = now();
  std::size_t next_ = 1;
  grain grain_ = grain::middling;
};

std::size_t appetite(const scope_node& scope, stay policy, const pace& timing) noexcept {
  if (policy == stay::not_at_all) return 0;
  if (scope.max_concurrency != 0) return 1;  // nobody else may be looking, and order is exact
  if (policy == stay::while_standing_in) return is_standing_in(scope) ? 1 : 0;
  return policy == stay::while_there_is_work || timing.pays() ? timing.next_batch() : 0;
}

}  // namespace

loot take(lane& source) noexcept {
  scope_node& scope = *source.scope;
  scope.hold();
  if (scope.max_concurrency != 0) ++scope.slots_taken;
  return {&scope, take_batch(source, 1)};
}

grain serve(guest& here, subtask_queue batch, stay policy, instant trusted_until) noexcept {
  scope_node& scope = *here.scope;
  here.attach();
  pace timing(trusted_until);
  while (!batch.empty()) {
    run_batch(here, batch);
    timing.note(batch.size());
    batch = take_more(scope, appetite(scope, policy, timing));
  }
  here.own_station.recall();
  here.detach();
  return timing.last_grain();
}

}  // namespace taskscope::detail
