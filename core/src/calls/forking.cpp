
#include <new>
#include <taskscope/detail/scope_base.hpp>

#include "calls/closing.hpp"
#include "calls/ownership.hpp"
#include "cancelling/cancellation.hpp"
#include "model/record_life.hpp"
#include "platform/finally.hpp"
#include "platform/hints.hpp"
#include "reporting/messages.hpp"
#include "scheduling/completion.hpp"
#include "scheduling/entering.hpp"
#include "scheduling/graph.hpp"
#include "scheduling/queueing.hpp"
#include "scheduling/waiting.hpp"
#include "threads/own_threads.hpp"

namespace taskscope::detail {
namespace {

// Where any task may fork, a frame of its own tells the hook from those tasks, and keeps the
// scope's cancellation from it.
[[gnu::noinline]] bool call_on_fork_apart(scope_node& scope, std::size_t index) {
  thread_state& self = *current_thread;
  bool cancels = false;
  call_in(self, hook_frame(scope, *scope.task.inherited, &neutral_context(self, self.here().group)),
          "on_fork()", [&] { cancels = scope.hooks->on_fork(scope.joiner, index); });
  return cancels;
}

// The owner has the right values and context already, and the phase keeps the hook from
// re-entering.
[[gnu::always_inline]] inline bool call_on_fork_here(scope_node& scope, std::size_t index) {
  const finally restore([&] { scope.phase.store(scope_phase::open, std::memory_order_relaxed); });
  scope.phase.store(scope_phase::busy, std::memory_order_relaxed);
  return scope.hooks->on_fork(scope.joiner, index);
}

template <grade Grade>
[[gnu::always_inline]] inline std::size_t next_index_with_hook(const thread_state& self,
                                                               scope_node& scope) {
  const bool is_shared = Grade == grade::full && rarely(scope.any_task_may_fork);
  std::size_t index = 0;
  bool cancels = false;
  {
    const biased_lock::ticket turn =
        scope.hooks->concurrent && !is_shared
            ? nullptr
            : scope.hook_lock.lock(!is_shared || &self == scope.thread);
    const finally unlock([turn] {
      if (turn != nullptr) biased_lock::unlock(turn);
    });
    index = scope.forked.load(std::memory_order_relaxed);
    cancels = is_shared ? call_on_fork_apart(scope, index) : call_on_fork_here(scope, index);
    scope.forked.store(index + 1, std::memory_order_relaxed);
  }
  if (rarely(cancels)) cancel(scope, cancel_reason::joiner);
  return index;
}

// Gives the record its place in the scope. Returns false if the scope is cancelled, and then the
// subtask has ended. Nothing after this may throw.
template <grade Grade>
[[gnu::always_inline]] inline bool enrol(const thread_state& self, scope_node& scope,
                                         subtask_record& record) {
  if (Grade != grade::plain && scope.hooks->on_fork != nullptr) {
    record.index = next_index_with_hook<Grade>(self, scope);
  } else if (Grade == grade::full && scope.any_task_may_fork) [[unlikely]] {
    record.index = scope.forked.fetch_add(1, std::memory_order_relaxed);
  } else {
    record.index = scope.forked.load(std::memory_order_relaxed);
    scope.forked.store(record.index + 1, std::memory_order_relaxed);
  }
  record.scope_id = scope.id;
  record.exceptions_at_fork = static_cast<std::uint16_t>(self.exceptions_in_flight());
  if (scope.why.load(std::memory_order_acquire) == cause::none) [[likely]] {
    return true;
  }
  end_unqueued(scope, record);
  return false;
}

[[gnu::noinline]] void submit_to_own_thread(scope_node& scope, subtask_record& record) {
  own_threads::ticket thread = scope.threads->start_for(scope, record);
  if (!enrol<grade::full>(*current_thread, scope, record)) return;
  scope.threads->submit(scope, record, std::move(thread));
}

// `near` is a lane of the scope on this thread, if there is one to use.
[[gnu::always_inline]] inline void submit(scope_node& scope, subtask_record& record, lane* near) {
  if (rarely(record.ops->inputs != nullptr))
    adopt_sources(scope, record.ops->inputs(record), *current_thread);

  if (scope.threads != nullptr) [[unlikely]] {
    submit_to_own_thread(scope, record);
  } else if (enrol<grade::full>(*current_thread, scope, record)) {
    if (near != nullptr) {
      push(*near->thread, *near, record);
    } else {
      post(scope, record, queue_end::back);
    }
  }
}

bool try_hold(scope_node& scope) noexcept {
  const thread_guard guard(*scope.thread);
  if (!scope.is_live() || scope.sealed) return false;
  scope.hold();
  return true;
}

// A fork under any_task_may_fork, by a task that is not the owner.
void fork_as_other(scope_node& scope, subtask_record& record) {
  const thread_state& self = *current_thread;
  const place where = self.here();
  const frame* const inside = frame_within(scope, where.top);
  if (inside != nullptr && inside->hook) require_owner(scope, "fork()");
  mark_shared(record);

  // A subtask's own lane keeps the scope open, and shares its arena unless a station lies between.
  lane* const near = inside != nullptr ? inside->canceller : nullptr;
  if (near != nullptr && scope.has_free_queues() && is_direct(where) && where.top->local &&
      where.top->inherited->outlet == near->outlet) {
    submit(scope, record, near);
    return;
  }
  if (!try_hold(scope)) throw_too_late(scope, "fork()");
  const finally release([&] { scope.release(); });
  submit(scope, record, nullptr);
}

// Returns false if it has dealt with the fork itself.
[[gnu::noinline]] bool admit_unusual_fork(scope_node& scope, subtask_record& record) {
  if (scope.any_task_may_fork &&
      (scope.thread != current_thread ||
       (scope.phase.load(std::memory_order_relaxed) != scope_phase::closed && !is_owner(scope)))) {
    fork_as_other(scope, record);
    return false;
  }
  require_open_owner(scope, "fork()");
  const thread_state& self = *current_thread;
  if (surroundings(self, self.here()).inherited->values != scope.task.inherited->values) {
    throw structure_error(describe(scope) +
                          ": fork() was called under other scoped values than open(), but subtasks "
                          "see those of open(). Move with() around open(), or into the subtask.");
  }
  return true;
}

// Frees the record if `fn` throws.
template <std::invocable F>
[[gnu::always_inline]] inline void or_free(subtask_record& record, F fn) {
  try {
    fn();
  } catch (...) {
    destroy_callable(record);
    deallocate_record(&record, *record.ops);
    throw;
  }
}

[[gnu::noinline]] void fork_in_full(scope_node& scope, subtask_record& record) {
  or_free(
      record, [&]() __attribute__((always_inline)) {
        if (is_plainly_owned(scope) || admit_unusual_fork(scope, record)) [[likely]] {
          if (scope.forked.load(std::memory_order_relaxed) >= scope.room_until) [[unlikely]] {
            make_room(scope);
          }
          submit(scope, record, &scope);
        }
      });
}

[[gnu::always_inline]] inline void fork_from(thread_state& self, scope_node& scope,
                                             subtask_record& record) {
  if (!is_plainly_owned_at(scope, self.here())) {
    fork_in_full(scope, record);
  } else if (usually(enrol<grade::plain>(self, scope, record))) {
    push(self, scope, record);
  }
}

[[gnu::noinline]] void fork_hooked(scope_node& scope, subtask_record& record) {
  thread_state& self = *current_thread;
  if (!is_plainly_owned_at(scope, self.here())) return fork_in_full(scope, record);
  bool is_due = false;
  or_free(
      record, [&]() __attribute__((always_inline)) {
        is_due = enrol<grade::hooked>(self, scope, record);
      });
  if (usually(is_due)) push(self, scope, record);
}

[[gnu::noinline]] void* allocate_in_full(std::size_t size_class) {
  return this_thread().heap.allocate(size_of_class(size_class));
}

// Outside a subtask, here() may have to call oneTBB. Apart, that costs the other case nothing.
[[gnu::noinline]] void fork_from_outside(scope_node& scope, subtask_record& record) {
  fork_from(*current_thread, scope, record);
}

}  // namespace

void fork_subtask(scope_node& scope, subtask_record& record) {
  thread_state& self = *current_thread;
  if (rarely(scope.needs != grade::plain)) {
    return scope.needs == grade::hooked ? fork_hooked(scope, record) : fork_in_full(scope, record);
  }
  self.has_dispatcher() ? fork_from(self, scope, record) : fork_from_outside(scope, record);
}

void fork_dependent(scope_node& scope, subtask_record& record, dependencies& inputs) {
  thread_state& self = *current_thread;
  if (rarely(scope.needs != grade::plain) || !is_plainly_owned_at(scope, self.here()))
    return fork_in_full(scope, record);
  or_free(
      record, [&]() __attribute__((always_inline)) { adopt_sources(scope, inputs, self); });
  if (usually(enrol<grade::plain>(self, scope, record))) push(self, scope, record);
}

// Both give the thread a state, which fork() then counts on.
void* allocate_pooled(std::size_t size_class) {
  thread_state* const self = current_thread;
  void* const memory = usually(self != nullptr) ? self->heap.try_allocate(size_class) : nullptr;
  return usually(memory != nullptr) ? memory : allocate_in_full(size_class);
}

void* allocate_unpooled(std::size_t size, std::size_t alignment) {
  this_thread();
  return ::operator new(size, std::align_val_t{alignment});
}

void deallocate_record(void* memory, const subtask_ops& ops) noexcept {
  free_record_memory(memory, ops, current_thread);
}

}  // namespace taskscope::detail
