#include "sched/stolen_batch.hpp"

#include <algorithm>

#include "os/hints.hpp"
#include "tree/record_life.hpp"
#include "tree/tree_walk.hpp"

namespace taskscope::detail {

lane* find_work(const steal_point& point, search_order order) noexcept {
  lane* found = nullptr;
  tree_link& base = point.base().link;
  for (tree_link* next = &base; next != nullptr;
       next = next == &base ? first_inside(base) : next_above(next)) {
    lane* const source = lane_of(*next);
    if (source == nullptr || source->offers != &point || !can_steal(*source)) continue;
    found = source;
    if (order == search_order::outermost) break;
  }
  return found;
}

subtask_queue take_oldest(lane& source, std::size_t most) noexcept {
  subtask_queue batch;
  std::size_t count = std::min(most, (source.queue.size() + 1) / 2);
  if (count == 0) return batch;
  subtask_queue* from = &source.queue;
  subtask_queue older_half;
  if (source.is_depth_first && source.scope.rules->has_free_queues()) {
    // There the oldest are at the back, and finding them is only worth it for a whole half.
    count = (source.queue.size() + 1) / 2;
    from = &(older_half = source.queue.split_back(count));
  }
  prefetch_for_writing(&from->front());
  for (; count != 0; --count) {
    subtask_record& record = from->pop_front();
    prefetch_onward(&record, record.next, count - 1);
    mark_shared(record);
    batch.push_back(record);
  }
  return batch;
}

stolen_batch steal(lane& source, std::size_t most) noexcept {
  scope_node& scope = source.scope;
  scope.hold();
  const bool is_limited = scope.rules->max_concurrency != 0;
  if (is_limited) scope.take_slot();
  return {&scope, take_oldest(source, is_limited ? 1 : most),
          scope.thread->steps.load(std::memory_order_relaxed)};
}

}  // namespace taskscope::detail
