// The calls that run a function on this thread in changed surroundings.

#include <optional>
#include <taskscope/inherit.hpp>
#include <taskscope/interruptible.hpp>
#include <taskscope/scoped_value.hpp>
#include <taskscope/this_task.hpp>

#include "cancel/cancellation.hpp"
#include "cancel/listener.hpp"
#include "os/finally.hpp"
#include "sched/frames.hpp"
#include "tree/guest.hpp"

namespace taskscope::detail {
namespace {

// Calls `fn` in `next`, as if it were still the caller's TBB task. In a plain one, other tasks of
// its group may come to run on top of `fn`, and only a context of its own tells them apart.
void call_in_same_group(thread_state& self, place where, const frame& next, const char* who,
                        function_ref fn) {
  if (acting_frame(where) != nullptr) return call_in(self, next, who, fn);
  const context_pool::lease child(self.contexts, context_use::bound,
                                  floating_point_mode::current());
  // Whoever cancels the current context by hand in there means the caller's group.
  const finally cancel_callers_group([&] {
    if (child.get().is_group_execution_cancelled()) where.group->cancel_group_execution();
  });
  call_under(child.get(), self, next, who, fn);
}

}  // namespace

void run_bound(const void* key, const void* value, function_ref fn) {
  thread_state& self = this_thread();
  const place where = self.here();
  frame next = surroundings(where);
  lineage extended = *next.inherited;
  const binding added{key, value, extended.values};
  extended.values = &added;
  next.inherited = &extended;
  call_in_same_group(self, where, next, "the function given to with()", fn);
}

const void* find_binding(const void* key) noexcept {
  const thread_state* const self = current_thread;
  if (self == nullptr || self->running->inherited->values == nullptr) return nullptr;
  const frame* const acting = acting_frame(self->here());
  if (acting == nullptr) return nullptr;
  for (const binding* next = acting->inherited->values; next != nullptr; next = next->outer) {
    if (next->key == key) return next->value;
  }
  return nullptr;
}

void throw_unbound() {
  throw state_error(
      "scoped_value::get() found no binding. Call it below with(), wrap the body of a TBB "
      "algorithm in inherit(), or ask with get_if().");
}

void run_shielded(function_ref fn) {
  thread_state& self = this_thread();
  frame next = surroundings(self.here());
  next.canceller = nullptr;
  next.host = nullptr;
  next.shares_offers = false;  // a cancellation drops the runner of the steal point around it
  call_uncancelled(self, next, "the function given to shielded()", fn);
}

void run_interruptible(function_ref fn) {
  thread_state& self = this_thread();
  frame next = surroundings(self.here());
  next.uncancelled = false;
  const context_pool::lease group(self.contexts, context_use::interruptible,
                                  floating_point_mode::current());
  const cancel_listener listener(self, next, group.get());
  if (looks_cancelled(next)) group.get().cancel_group_execution();
  call_under(group.get(), self, next, "the function given to interruptible()", fn);
  if (looks_cancelled(next) || group.get().is_group_execution_cancelled()) throw_cancelled(next);
}

task_reference refer_to_this_task() {
  thread_state& self = this_thread();
  const place where = self.here();
  const frame* const acting = acting_frame(where);
  if (acting == nullptr) return {nullptr, where.group, nullptr, 0};
  if (acting == &self.root) return {acting, nullptr, nullptr, 0};
  const frame_life& life = life_of(self, *acting);
  return {acting, nullptr, &life, life.ended.load(std::memory_order_relaxed)};
}

void run_for(const task_reference& task, function_ref fn) {
  if (task.life != nullptr &&
      task.life->ended.load(std::memory_order_relaxed) != task.lives_before) {
    throw state_error(
        "a function wrapped in inherit() was called after the task that wrapped it had ended. Wait "
        "for its calls in that task, or pass it the values that it needs.");
  }
  thread_state& self = this_thread();
  const place where = self.here();
  const frame around = surroundings(where);
  const frame plain{.host = static_cast<bridge::context*>(task.group)};
  const frame& source = task.task != nullptr ? *task.task : plain;
  // It follows one TBB group. With a scope to speak for the wrapping task's, that can be its own.
  const bool keeps_host = source.canceller == nullptr && source.host != nullptr;

  // It joins the tree only if the body opens a scope or blocks.
  std::optional<guest> anchor;
  if (source.enclosing != nullptr) {
    anchor.emplace(link_kind::inheritor, self, *source.enclosing, *source.inherited);
  }
  const finally detach([&] {
    if (anchor) anchor->detach();
  });
  const frame next{.group = where.group,
                   .inherited = source.inherited,
                   .canceller = source.canceller,
                   .host = keeps_host || around.host == nullptr ? source.host : around.host,
                   .enclosing = source.enclosing,
                   .anchor = anchor ? &*anchor : nullptr,
                   .uncancelled = around.uncancelled,
                   .hook = source.hook};
  call_in_same_group(self, where, next, "the function given to inherit()", fn);
}

}  // namespace taskscope::detail
