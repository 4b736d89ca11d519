#include "scheduling/queueing.hpp"

namespace taskscope::detail {

namespace {

// Calls `change` under the lock of the scope's thread, and then tells of what is in its queue.
template <std::invocable Change>
void announce(scope_node& scope, Change change) noexcept {
  bool wanted = false;
  {
    const thread_guard guard(*scope.thread);
    change();
    if (scope.threads != nullptr || scope.queue.empty()) return;
    wanted = scope.outlet->attention;
  }
  scope.signal.raise();
  if (wanted) scope.outlet->offer_from_afar(scope.home_arena ? &*scope.home_arena : nullptr);
}

}  // namespace

void post(scope_node& scope, subtask_record& record, queue_end end) noexcept {
  announce(scope, [&] {
    end == queue_end::front ? scope.queue.push_front(record) : scope.queue.push_back(record);
  });
}

void advertise(scope_node& scope) noexcept {
  announce(scope, [] {});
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
    surplus = here.queue.size() > 1 && here.outlet->attention;  // this lane takes the first itself
  }
  if (surplus) here.outlet->offer();
}

void offer_if_wanted(lane& here) noexcept {
  if (here.scope->threads != nullptr) return;
  if (const owner_guard guard(*here.thread); here.queue.empty() || !here.outlet->attention) return;
  here.outlet->offer();
}

}  // namespace taskscope::detail
