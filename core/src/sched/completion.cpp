#include "sched/completion.hpp"

#include <memory>

#include "report/observers.hpp"

namespace taskscope::detail {

[[gnu::noinline]] void record_no_result(scope_node& scope, subtask_record& record, verdict state,
                                        ending end) noexcept {
  if (end.state == verdict::succeeded) destroy_value(record);
  if (state == verdict::failed) {
    log_failure(scope, *end.thrown);
    std::construct_at(&record.error, end.thrown->error.nested_ptr());
    record.state.store(state, std::memory_order_release);
    return;
  }
  if (end.thrown != nullptr && !end.thrown->is_cancellation) {
    failure late = *end.thrown;
    late.late_kind = record.ops;
    log_failure(scope, late);
  }
  store_unavailable(scope, record, state);
}

[[gnu::noinline]] void note_hook_failure(scope_node& scope, const frame& hook,
                                         const failure& thrown) noexcept {
  if (thrown.is_cancellation && looks_cancelled(hook)) return;
  log_failure(scope, thrown);
  scope.failures.blame_hook(thrown);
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
  conclude<grade::full>(here.scope, *here.scope.thread, here, here.thread(), record, end);
}

[[gnu::noinline]] void end_unqueued(scope_node& scope, subtask_record& record) noexcept {
  thread_state& self = *current_thread;
  const auto drop = [&] { discard(scope, record); };
  if (record.ops->destroy_callable != nullptr) {
    // The caller's own TBB group may be what has cancelled the scope.
    call_uncancelled(self, surroundings(self.here()), "the destructor of a capture",
                     [&] { drop(); });
  } else {
    drop();
  }
  finish(record, *scope.thread, self);
  count_towards_room(scope);
}

}  // namespace taskscope::detail
