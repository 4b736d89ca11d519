// The calls that run a function on this thread in changed surroundings.

#include <optional>
#include <stdexcept>
#include <taskscope/call_as_task.hpp>
#include <taskscope/inherit.hpp>
#include <taskscope/interruptible.hpp>
#include <taskscope/scoped_value.hpp>
#include <taskscope/this_task.hpp>

#include "calls/closing.hpp"
#include "calls/joining.hpp"
#include "calls/opening.hpp"
#include "cancelling/cancellation.hpp"
#include "model/guest.hpp"
#include "platform/finally.hpp"
#include "reporting/messages.hpp"
#include "scheduling/entering.hpp"

namespace taskscope::detail {

void run_bound(const void* key, const void* value, function_ref fn) {
  thread_state& self = this_thread();
  frame next = surroundings(self, self.here());
  lineage extended = *next.inherited;
  const binding added{key, value, extended.values};
  extended.values = &added;
  next.inherited = &extended;
  call_in(self, next, "the function given to with()", fn);
}

const void* find_binding(const void* key) noexcept {
  const thread_state* const self = current_thread;
  const frame* const acting = self != nullptr ? acting_frame(*self, self->here()) : nullptr;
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
  frame next = surroundings(self, self.here());
  next.canceller = nullptr;
  next.host = nullptr;
  next.group = &neutral_context(self, next.group);
  call_in(self, next, "the function given to shielded()", fn);
}

void run_interruptible(function_ref fn) {
  // The node is cancelled with the calling task, and its context with it.
  const temporary_node listener(lane_kind::sleeper, nullptr, {{}, "interruptible"});
  scope_node& node = listener.node;
  thread_state& self = *node.thread;
  frame next = surroundings(self, node.opened_at);
  bridge::copy_floating_point_mode(node.context, next.group);
  next.group = &node.context;
  settle(node);
  std::exception_ptr error;
  enter(self, self.current_dispatcher(), next, 0, [&] {
    try {
      leaving_nothing_open(self, "the function given to interruptible()", fn);
    } catch (...) {
      error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
  this_task::throw_if_cancelled();
  if (bridge::is_cancelled(node.context)) throw cancelled_error(cancel_reason::tbb_group);
}

benefactor current_benefactor() {
  const thread_state& self = this_thread();
  const place where = self.here();
  const frame* const acting = acting_frame(self, where);
  return {acting, acting != nullptr ? nullptr : where.group};
}

void run_for(benefactor task, function_ref fn) {
  thread_state& self = this_thread();
  const frame around = surroundings(self, self.here());
  const frame plain{.host = static_cast<bridge::context*>(task.group)};
  const frame& source = task.task != nullptr ? *task.task : plain;
  // It follows one TBB group. With a scope to speak for the wrapping task's, that can be its own.
  const bool keeps_host = source.canceller == nullptr && source.host != nullptr;
  frame next{.group = around.group,
             .inherited = source.inherited,
             .canceller = source.canceller,
             .host = keeps_host || around.host == nullptr ? source.host : around.host,
             .enclosing = source.enclosing,
             .hook = source.hook};

  // It joins the tree only if the body opens a scope or blocks.
  std::optional<guest> heir;
  const finally leave([&] {
    if (heir) heir->detach();
  });
  if (source.enclosing != nullptr) {
    next.inherited =
        &heir.emplace(lane_kind::heir, self, *source.enclosing, *source.inherited).own_lineage;
  }
  call_in(self, next, "the function given to inherit()", fn);
}

void run_as_task(options& settings, call_site site, function_ref fn) {
  const bool concerns_subtasks = settings.arena != nullptr || settings.threads ||
                                 settings.max_concurrency != 0 || settings.max_pending != 0 ||
                                 settings.any_task_may_fork;
  const temporary_node region(lane_kind::region, &settings, site);
  scope_node& node = region.node;
  if (concerns_subtasks) {
    throw std::invalid_argument(describe(node) +
                                ": it forks nothing, so it takes only name, timeout, deadline, "
                                "reserve and stop. Give the other options to a scope inside it.");
  }
  thread_state& self = *node.thread;
  frame next = surroundings(self, node.opened_at);
  next.canceller = next.enclosing = &node;
  next.hook = false;

  std::optional<failure> thrown;
  if (!node.looks_cancelled()) {
    attempt([&] { call_in(self, next, "the function given to within()", fn); },
            [&](const failure& error) { thrown = error; });
  }
  complete(node);
  if (const cause why = node.why.load(std::memory_order_acquire); why != cause::none) {
    if (thrown && !thrown->is_cancellation) node.failures.add(node, *thrown);
    throw_interrupted(node, why);
  }
  if (thrown) thrown->error.rethrow_nested();
}

}  // namespace taskscope::detail
