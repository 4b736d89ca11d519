#include "scheduling/completion.hpp"

#include <memory>

#include "reporting/observers.hpp"

namespace taskscope::detail {

[[gnu::noinline]] void record_no_result(scope_node& scope, subtask_record& record, verdict state,
                                        ending end) noexcept {
  if (end.state == verdict::succeeded) destroy_value(record);
  if (end.thrown != nullptr && (state == verdict::failed || !end.thrown->is_cancellation)) {
    scope.failures.add(scope, *end.thrown);
  }
  if (state != verdict::failed) {
    store_unavailable(scope, record, state);
    return;
  }
  std::construct_at(&record.error, end.thrown->error.nested_ptr());
  record.state.store(state, std::memory_order_release);
}

[[gnu::noinline]] void report_end(const scope_node& scope, const subtask_record& record) noexcept {
  const verdict state = record.state.load(std::memory_order_relaxed);
  notify(scope, &observer::on_subtask_end, record.index, public_state(state),
         state == verdict::failed ? record.error : nullptr);
}

void count_towards_room(scope_node& scope) noexcept {
  // Sequentially consistent, as is make_room(): it sees this count, or this sees it waiting.
  scope.finished_elsewhere.fetch_add(1);
  if (scope.wants_room.load()) scope.signal.raise();
}

[[gnu::noinline]] void conclude_otherwise(lane& here, subtask_record& record, ending end) noexcept {
  conclude<grade::full>(*here.scope, here, record, end);
}

[[gnu::noinline]] void end_unqueued(scope_node& scope, subtask_record& record) noexcept {
  thread_state& self = *current_thread;
  frame next = surroundings(self, self.here());
  next.group = &neutral_context(self, next.group);  // the caller's own group may be cancelled
  enter(self, self.current_dispatcher(), next, 0, [&] { discard(scope, record); });
  finish(record, *scope.thread, *current_thread);
  count_towards_room(scope);
}

}  // namespace taskscope::detail
