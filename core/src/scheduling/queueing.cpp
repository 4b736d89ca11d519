#include "scheduling/queueing.hpp"

namespace taskscope::detail {

void post(scope_node& scope, subtask_record& record, queue_end end) noexcept {
  {
    const thread_guard guard(*scope.thread);
    if (end == queue_end::front) {
      scope.queue.push_front(record);
    } else {
      scope.queue.push_back(record);
    }
  }
  advertise(scope);
}

void advertise(scope_node& scope) noexcept {
  if (scope.threads != nullptr) return;
  bool wanted = false;
  {
    const thread_guard guard(*scope.thread);
    if (scope.queue.empty()) return;
    wanted = scope.outlet().attention;
  }
  scope.signal.raise();
  if (wanted) scope.outlet().offer_from_afar(scope.home_arena ? &*scope.home_arena : nullptr);
}

void requeue(lane& here, subtask_record& record) noexcept {
  if (!here.scope->has_free_queues()) {
    post(*here.scope, record, queue_end::front);
    return;
  }
  bool surplus = false;
  {
    const owner_guard guard(*here.thread);
    here.queue.push_front(record);
    surplus = here.queue.size() > 1 && here.outlet().attention;  // this lane takes the first itself
  }
  if (surplus) here.outlet().offer();
}

void offer_if_wanted(lane& here) noexcept {
  if (here.scope->threads != nullptr) return;
  if (const owner_guard guard(*here.thread); here.queue.empty() || !here.outlet().attention) return;
  here.outlet().offer();
}

}  // namespace taskscope::detail
