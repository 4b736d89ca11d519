#include <mutex>
#include <new>
#include <taskscope/detail/scope_base.hpp>

#include "cancellation.hpp"
#include "closing.hpp"
#include "completion.hpp"
#include "finally.hpp"
#include "frames.hpp"
#include "graph.hpp"
#include "messages.hpp"
#include "own_threads.hpp"
#include "ownership.hpp"
#include "queueing.hpp"
#include "record_life.hpp"
#include "waiting.hpp"

namespace taskscope::detail {
namespace {

// Calls on_fork in a frame of its own, which does not own the scope.
[[gnu::noinline]] bool call_on_fork_apart(scope_node& scope, std::size_t index) {
  thread_state& self = *current_thread;
  const place where = self.here();
  frame next = hook_frame(scope, *scope.task.inherited, where.group);
  bool cancels = false;
  auto call = [&] { cancels = scope.hooks->on_fork(scope.joiner, index); };
  // The scope's cancellation reaches the context of another forker, but never the owner's.
  if (!is_owner(scope)) next.group = &neutral_context(self, where.group);
  if (next.group != nullptr) {
    call_in(self, next, "on_fork()", call);
    return cancels;
  }
  // The thread's own code has no context that a TBB task could share, so none is entered.
  next.loop = where.loop;
  self.running = &next;
  const finally restore([&] { self.running = where.top; });
  leaving_nothing_open(self, "on_fork()", call);
  return cancels;
}

// The owner's call of a concurrent on_fork needs no frame: the phase keeps it from re-entering.
bool call_on_fork_here(scope_node& scope, std::size_t index) {
  const finally restore([&] { scope.phase.store(scope_phase::open, std::memory_order_relaxed); });
  scope.phase.store(scope_phase::busy, std::memory_order_relaxed);
  return scope.hooks->on_fork(scope.joiner, index);
}

[[gnu::noinline]] std::size_t next_index_with_hook(scope_node& scope) {
  const bool alone = scope.hooks->concurrent && !scope.any_task_may_fork;
  std::unique_lock lock(scope.hook_lock, std::defer_lock);
  if (!alone) lock.lock();
  const std::size_t index = scope.forked.load(std::memory_order_relaxed);
  const bool cancels = alone ? call_on_fork_here(scope, index) : call_on_fork_apart(scope, index);
  scope.forked.store(index + 1, std::memory_order_relaxed);
  if (!alone) lock.unlock();
  if (cancels) cancel(scope, cancel_reason::joiner);
  return index;
}

// Gives the record its place in the scope. Returns false if the scope is cancelled, and then the
// subtask has ended. Nothing after this may throw.
template <bool Plain>
[[gnu::always_inline]] inline bool enrol(const thread_state& self, scope_node& scope,
                                         subtask_record& record) {
  if (!Plain && scope.hooks->on_fork != nullptr) {
    record.index = next_index_with_hook(scope);
  } else if (!Plain && scope.any_task_may_fork) [[unlikely]] {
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

// `near` is a lane of the scope on this thread, if there is one to use.
[[gnu::always_inline]] inline void submit(scope_node& scope, subtask_record& record, lane* near) {
  if (record.ops->inputs != nullptr) adopt_sources(scope, record.ops->inputs(record));
  if (scope.threads != nullptr) [[unlikely]] {
    own_threads::ticket thread = scope.threads->start_for(scope, record);
    if (!enrol<false>(*current_thread, scope, record)) return;
    post(scope, record, queue_end::back);
    scope.threads->launch(scope, std::move(thread));
  } else if (enrol<false>(*current_thread, scope, record)) {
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
      where.top->inherited->outlet == &near->outlet()) {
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

[[gnu::noinline]] void fork_in_full(scope_node& scope, subtask_record& record) {
  try {
    if (is_plainly_owned(scope) || admit_unusual_fork(scope, record)) [[likely]] {
      if (scope.forked.load(std::memory_order_relaxed) >= scope.room_until) [[unlikely]] {
        make_room(scope);
      }
      submit(scope, record, &scope);
    }
  } catch (...) {
    destroy_callable(record);
    deallocate_record(&record, *record.ops);
    throw;
  }
}

}  // namespace

thread_state* scope_base::fork(subtask_record& record) {
  scope_node& scope = *node_;
  thread_state* const home = scope.thread;  // now, as another forker may outlast the scope
  if (rarely(!scope.plain) || rarely(record.ops->inputs != nullptr) || !is_plainly_owned(scope)) {
    fork_in_full(scope, record);
  } else if (enrol<true>(*home, scope, record)) [[likely]] {
    push(*home, scope, record);
  }
  return home;
}

// Both give the thread a state, which fork() then counts on.
void* allocate_pooled(std::size_t size) { return this_thread().heap.allocate(size); }

void* allocate_unpooled(std::size_t size, std::size_t alignment) {
  this_thread();
  return ::operator new(size, std::align_val_t{alignment});
}

void deallocate_record(void* memory, const subtask_ops& ops) noexcept {
  free_record_memory(memory, ops);
}

}  // namespace taskscope::detail
