#include <new>
#include <stdexcept>
#include <taskscope/callable.hpp>
#include <taskscope/detail/scope_base.hpp>

#include "api/ownership.hpp"
#include "cancel/cancellation.hpp"
#include "os/finally.hpp"
#include "os/hints.hpp"
#include "report/messages.hpp"
#include "sched/completion.hpp"
#include "sched/graph.hpp"
#include "sched/offering.hpp"
#include "sched/own_threads.hpp"
#include "sched/waiting.hpp"
#include "tree/guest.hpp"
#include "tree/record_life.hpp"

namespace taskscope::detail {
namespace {

// Returns whether to cancel the scope.
[[gnu::always_inline]] inline bool call_on_fork(thread_state& self, place where, scope_node& scope,
                                                std::size_t index) {
  // No subtask is running here, so what the hook opens needs another way into the tree.
  guest anchor(link_kind::inheritor, self, scope, scope.line());
  const finally detach([&] { anchor.detach(); });
  frame hook = hook_frame(scope, scope.line(), where.group);
  hook.anchor = &anchor;
  bool cancels = false;
  const auto call = [&]() __attribute__((always_inline)) {
    call_in(self, hook, "on_fork()", [&] { cancels = scope.hooks->on_fork(scope.joiner, index); });
  };
  try {
    // In a plain TBB task, other tasks of its group would pass for the hook if they ran on top of
    // it.
    usually(acting_frame(where) != nullptr)
        ? call()
        : bridge::isolate(make_tag(bridge::tag_kind::hook, scope.id), [&call] { call(); });
  } catch (const cancelled_error&) {
    if (!looks_cancelled(hook)) throw;
    return true;
  }
  return cancels;
}

[[gnu::always_inline]] inline std::size_t next_index_with_hook(thread_state& self, place where,
                                                               scope_node& scope) {
  std::size_t index = 0;
  bool cancels = false;
  {
    hook_turn* const turn = scope.turn;
    if (turn != nullptr) turn->take(scope, self);
    const finally give_up([&]() __attribute__((always_inline)) {
      if (rarely(turn != nullptr)) turn->give_up(scope, self);
    });
    index = scope.forked.load(std::memory_order_relaxed);
    cancels = call_on_fork(self, where, scope, index);
    scope.forked.store(index + 1, std::memory_order_relaxed);
  }
  if (rarely(cancels)) cancel(scope, cancel_reason::joiner);
  return index;
}

// Gives the record its place in the scope. Returns false if the scope is cancelled, and then the
// subtask has ended. Nothing after this may throw.
template <grade Grade>
[[gnu::always_inline]] inline bool enrol(thread_state& self, place where, scope_node& scope,
                                         subtask_record& record) {
  if (Grade != grade::plain && scope.hooks->on_fork != nullptr) {
    record.index = next_index_with_hook(self, where, scope);
  } else if (Grade == grade::full && scope.rules->any_task_may_fork) [[unlikely]] {
    record.index = scope.forked.fetch_add(1, std::memory_order_relaxed);
  } else {
    record.index = scope.forked.load(std::memory_order_relaxed);
    scope.forked.store(record.index + 1, std::memory_order_relaxed);
  }
  record.scope_id = scope.id;
  record.exceptions_at_fork = static_cast<std::uint16_t>(self.exceptions_in_flight());
  if (scope.cancellation.recorded() == cause::none) [[likely]] {
    return true;
  }
  end_unqueued(scope, record);
  return false;
}

// Frees the record if `fn` throws.
template <std::invocable F>
[[gnu::always_inline]] inline auto or_free(subtask_record& record, F fn) {
  try {
    return fn();
  } catch (...) {
    destroy_callable(record);
    deallocate_record(&record, *record.ops);
    throw;
  }
}

// Enrols the record, and has `queue` put it in a queue unless it gets a thread of its own.
template <std::invocable Queue>
[[gnu::always_inline]] inline void submit(thread_state& self, place where, scope_node& scope,
                                          subtask_record& record, Queue queue) {
  if (rarely(record.ops->inputs != nullptr)) adopt_sources(scope, record.ops->inputs(record), self);
  own_threads* const threads = scope.rules->threads;
  own_threads::ticket thread =
      rarely(threads != nullptr) ? threads->start_for(scope, record) : nullptr;
  if (!enrol<grade::full>(self, where, scope, record)) return;
  rarely(threads != nullptr) ? threads->submit(scope, record, std::move(thread)) : queue();
}

// The scope's lane that the code at `where` runs in, if it may queue there. That lane keeps the
// scope open, and shares its arena unless a steal point lies between.
lane* own_lane_at(place where, const frame* inside) noexcept {
  if (inside == nullptr || inside->canceller == nullptr || !is_direct(where) ||
      !where.top->shares_offers) {
    return nullptr;
  }
  lane* const near = lane_of(*inside->canceller->link);
  return near->scope.rules->has_free_queues() && where.top->inherited->offers == near->offers
             ? near
             : nullptr;
}

// A fork under any_task_may_fork, by a task that is not the owner. What subtasks fork goes first,
// so that a search goes deep.
void fork_as_other(thread_state& self, place where, scope_node& scope, subtask_record& record) {
  const frame* const inside = frame_within(scope, where.top);
  if (inside != nullptr && inside->hook) require_owner(scope, "fork()");
  mark_shared(record);
  if (lane* const near = own_lane_at(where, inside)) {
    return submit(self, where, scope, record, [&] { push<queue_end::front>(self, *near, record); });
  }
  bool is_held = false;
  {
    const thread_guard guard(*scope.thread);
    is_held = scope.try_hold();
  }
  if (!is_held) throw_too_late(scope, "fork()");
  const finally release([&] { scope.release(); });
  submit(self, where, scope, record,
         [&] { post(scope, record, inside != nullptr ? queue_end::front : queue_end::back); });
}

[[gnu::noinline]] void check_unusual_owner(place where, const scope_node& scope) {
  require_open_owner(scope, "fork()");
  if (surroundings(where).inherited->values != scope.line().values) {
    throw structure_error(describe(scope) +
                          ": fork() was called under other scoped values than open(), but subtasks "
                          "see those of open(). Move with() around open(), or into the subtask.");
  }
}

[[gnu::noinline]] void fork_in_general(scope_node& scope, subtask_record& record,
                                       std::uintptr_t stack) {
  thread_state& self = *current_thread;
  const place where = is_owners_next_call(scope, self, stack) ? scope.opened_at : self.here();
  or_free(record, [&] {
    if (is_plainly_owned_at(scope, where)) {
      scope.owner_stack = stack;
    } else {
      if (scope.rules->any_task_may_fork &&
          (scope.thread != &self || (scope.phase() != scope_phase::closed && !is_owner(scope)))) {
        return fork_as_other(self, where, scope, record);
      }
      check_unusual_owner(where, scope);
    }
    if (scope.rules->max_pending != 0 &&
        scope.forked.load(std::memory_order_relaxed) >= scope.room_until) {
      make_room(scope);
    }
    submit(self, where, scope, record, [&] { push(self, scope.own_lane, record); });
  });
}

// For the owner, where it opened a scope that has no rules. `inputs` is null if there are none.
template <grade Grade>
[[gnu::always_inline]] inline void fork_as_owner(scope_node& scope, subtask_record& record,
                                                 dependencies* inputs) {
  thread_state& self = *current_thread;
  const bool is_enrolled = or_free(
      record, [&]() __attribute__((always_inline)) {
        if (inputs != nullptr) adopt_sources(scope, *inputs, self);
        return enrol<Grade>(self, scope.opened_at, scope, record);
      });
  if (usually(is_enrolled)) push(self, scope.own_lane, record);
}

[[gnu::noinline]] void fork_hooked(scope_node& scope, subtask_record& record,
                                   dependencies* inputs) {
  fork_as_owner<grade::hooked>(scope, record, inputs);
}

[[gnu::always_inline]] inline void fork(scope_node& scope, subtask_record& record,
                                        dependencies* inputs) {
  const bool is_owner = is_owners_next_call(scope, *current_thread, stack_position());
  if (is_owner && usually(scope.level == grade::plain)) {
    fork_as_owner<grade::plain>(scope, record, inputs);
  } else if (is_owner && scope.level == grade::hooked) {
    fork_hooked(scope, record, inputs);
  } else {
    fork_in_general(scope, record, stack_position());
  }
}

[[gnu::noinline]] void* allocate_slowly(std::size_t size_class) {
  return this_thread().heap.allocate(size_of_class(size_class));
}

}  // namespace

void fork_subtask(scope_node& scope, subtask_record& record) { fork(scope, record, nullptr); }

void fork_dependent(scope_node& scope, subtask_record& record, dependencies& inputs) {
  fork(scope, record, &inputs);
}

// Both give the thread a state, which fork() then counts on.
void* allocate_pooled(std::size_t size_class) {
  thread_state* const self = current_thread;
  void* const memory = usually(self != nullptr) ? self->heap.try_allocate(size_class) : nullptr;
  return usually(memory != nullptr) ? memory : allocate_slowly(size_class);
}

void* allocate_unpooled(std::size_t size, std::size_t alignment) {
  this_thread();
  return ::operator new(size, std::align_val_t{alignment});
}

void deallocate_record(void* memory, const subtask_ops& ops) noexcept {
  free_record_memory(memory, ops, current_thread);
}

void throw_null_function(const char* who) {
  throw std::invalid_argument(std::string(who) +
                              " was given a null function pointer. Pass a function to call.");
}

void scope_base::reject_null_function() const {
  throw_null_function((describe_from_outside(*node_) + ": fork()").c_str());
}

}  // namespace taskscope::detail
