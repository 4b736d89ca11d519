#include "api/opening.hpp"

#include <algorithm>
#include <stdexcept>
#include <taskscope/detail/scope_base.hpp>

#include "api/closing.hpp"
#include "api/scope_extras.hpp"
#include "os/hints.hpp"
#include "report/messages.hpp"
#include "report/observers.hpp"
#include "sched/blocking_guard.hpp"
#include "sched/helping.hpp"
#include "tree/guest.hpp"
#include "tree/node_pool.hpp"

namespace taskscope::detail {
namespace {

[[gnu::always_inline]] inline void share_lineage(scope_node& node, const lineage& line,
                                                 bool is_nested) noexcept {
  node.own_lane.task.is_nested = is_nested;
  node.own_lane.task.inherited = &line;
  node.own_lane.offers = line.offers;
}

// Gives the node a lineage and a steal point of its own.
[[gnu::always_inline]] inline void stand_alone(scope_node& node, const frame& opener,
                                               const tbb::task_arena* arena) {
  scope_extras& extras = extras_of(node);
  const lineage& from = *opener.inherited;
  lineage& line = extras.own_lineage;
  const bool stays_in_domain = opener.in_domain && arena == nullptr;
  if (stays_in_domain && from.root != nullptr) {
    line = from;
  } else {
    line.request = stays_in_domain ? from.request : nullptr;
    line.values = from.values;
    line.root = from.root != nullptr ? from.root : &node;
    line.spares = from.root != nullptr ? from.spares : &extras.spares;
    line.domain = arena != nullptr ? static_cast<const void*>(arena) : &node;
    line.mode = floating_point_mode::current();
    line.width = tbb::this_task_arena::max_concurrency();
    line.confined = from.confined || arena != nullptr;
  }
  line.offers = &extras.own_offers;
  extras.own_offers.begin(node.own_lane, from.offers);
  share_lineage(node, line, false);
  if (from.root != nullptr) node.mark_for_reset();  // its tree may come to list the steal point
}

void take_rules(scope_node& node, options& settings) {
  if (settings.arena == nullptr && !settings.threads && settings.max_concurrency == 0 &&
      settings.max_pending == 0 && !settings.any_task_may_fork) {
    return;
  }
  if (settings.arena != nullptr && settings.threads) {
    throw std::invalid_argument(describe(node) +
                                ": options has both an arena and threads, but a subtask can run in "
                                "only one place. Leave one of them out.");
  }
  scope_extras& extras = *node.extras;
  scope_rules& rules = extras.rules = {.max_concurrency = settings.max_concurrency,
                                       .max_pending = settings.max_pending,
                                       .any_task_may_fork = settings.any_task_may_fork};
  node.rules = &rules;
  node.level = grade::full;
  if (settings.arena != nullptr) {
    rules.arena = &extras.arena.emplace(*settings.arena, work_as_agent);
    extras.own_lineage.width = settings.arena->max_concurrency();
  } else if (settings.threads) {
    rules.threads = &extras.threads.emplace(std::move(settings.threads));
  } else if (rules.any_task_may_fork || rules.max_concurrency != 0) {
    rules.home_arena = &extras.home_arena.emplace(tbb::attach{});
  }
}

void set_up_hooks(scope_node& node) {
  const bool one_at_a_time = !node.hooks->concurrent;
  if (!one_at_a_time && !(node.rules->any_task_may_fork && node.hooks->on_fork != nullptr)) return;
  node.mark_for_reset();
  node.turn = &extras_of(node).turn;
  if (one_at_a_time) node.hook_source = &node.extras->hook_source;
}

[[gnu::always_inline]] inline bool needs_details(const thread_state& self) noexcept {
  return rarely(any_observer()) || rarely(self.stack_is_nearly_full());
}

// What must be in place before other threads can see the node.
[[gnu::always_inline]] inline void prepare(scope_node& node, const frame& opener,
                                           options* settings) {
  descend_from(node, opener);
  const tbb::task_arena* const arena = settings != nullptr ? settings->arena : nullptr;
  if (opener.shares_offers && arena == nullptr) {
    share_lineage(node, *opener.inherited, true);
  } else {
    stand_alone(node, opener, arena);
  }
  if (settings != nullptr || needs_details(*node.thread)) {
    node.mark_for_reset();
    fill_details(node, extras_of(node).details, settings);
    if (node.observers() != nullptr) node.level = grade::full;
    if (settings != nullptr) take_rules(node, *settings);
  }
  if (node.level != grade::plain) set_up_hooks(node);
}

// A node with all that does not depend on the frame that it is opened in.
[[gnu::always_inline]] inline scope_node& new_node(thread_state& self, void* joiner,
                                                   const joiner_ops& hooks, place where,
                                                   call_site site) noexcept {
  scope_node& node = pop_node(self);
  node.joiner = joiner;
  node.hooks = &hooks;
  node.level = hooks.plain ? grade::plain : grade::hooked;
  node.forked.store(0, std::memory_order_relaxed);
  node.own_lane.finished.store(0, std::memory_order_relaxed);
  begin_opening(node, where, site);
  return node;
}

[[gnu::always_inline]] inline scope_node& open_node(void* joiner, const joiner_ops& hooks,
                                                    call_site site, options* settings,
                                                    caller_group group) {
  thread_state& self = this_thread();
  if (self.free_nodes == nullptr) grow_node_pool(self);
  const place where{self.running, group};
  scope_node& node = new_node(self, joiner, hooks, where, site);
  node.opened = self.read_clock();
  const frame opener = surroundings(where);
  try {
    prepare(node, opener, settings);
  } catch (...) {
    discard_unopened(node);
    throw;
  }
  if (opener.anchor != nullptr) opener.anchor->attach();
  enter_tree(self, node);
  if (rarely(self.blocked != 0) && node.line().root == &node) count_as_blocked(node);
  if (node.details == nullptr) return node;
  try {
    activate(node, settings);
    if (node.rules->arena != nullptr) node.rules->arena->connect(node);
  } catch (...) {
    close_and_recycle(node);
    throw;
  }
  return node;
}

[[gnu::noinline]] void copy_from_parent_and_unlock(scope_node& node,
                                                   biased_lock::ticket held) noexcept {
  copy_from_parent(node);
  biased_lock::unlock(held);
}

}  // namespace

void fill_details(cancel_scope& node, scope_details& details, options* settings) {
  node.details = &details;
  if (settings != nullptr) {
    details.name = std::move(settings->name);
    details.reserve = settings->reserve.value();
  }
  if (node.thread->stack_is_nearly_full()) {
    throw nesting_error(describe(node) +
                        ": this thread's stack is nearly used up. Nest fewer scopes, by doing "
                        "small pieces of work serially, or give the thread a larger stack.");
  }
  attach_observers(node);
  details.cancel_reported.store(true, std::memory_order_relaxed);  // held back until on_open
}

void activate(cancel_scope& node, const options* settings) {
  if (node.observers() != nullptr) {
    notify(node, &observer::on_open);
    node.details->cancel_reported.store(false);
    if (!is_inherited(node.cancellation.recorded())) report_cancellation(node);
  }
  if (settings == nullptr) return;
  instant deadline = settings->deadline.value();
  if (settings->timeout.value() != nanoseconds::max()) {
    deadline = std::min(deadline, saturating_add(now(), settings->timeout.value()));
  }
  if (deadline != never) set_deadline(node, deadline);
  if (settings->stop.stop_possible()) {
    const auto stop = [](cancel_scope& scope) noexcept {
      cancel_from_outside(scope, cancel_reason::stop_token);
    };
    node.details->stop_link.emplace(settings->stop, stop_relay{stop, &node});
  }
}

// The quick way is for the scopes that recursion opens by the million. They share their opener's
// steal point, and take the time at which their thread last read the clock for their own.
scope_base::scope_base(void* joiner, const joiner_ops& ops, std::source_location location,
                       const char* form, caller_group group) {
  thread_state* const self = current_thread;
  if (rarely(self == nullptr) || rarely(!self->running->is_nested) ||
      rarely(self->running->group != group) || rarely(self->free_nodes == nullptr) ||
      rarely(!ops.concurrent) || needs_details(*self)) {
    open_in_general(joiner, ops, {location, form}, nullptr, group, stack_position());
    return;
  }
  const frame& opener = *self->running;
  scope_node& node = new_node(*self, joiner, ops, {&opener, group}, {location, form});
  node_ = &node;
  home_ = self;
  node.owner_stack = stack_position();
  node.opened = self->last_clock_reading;
  assert(opener.canceller != nullptr && opener.host == nullptr);
  cancel_source& from = *opener.canceller;
  node.parent = opener.enclosing;
  node.inherits_from = &from;
  node.cancellation.begin(from.scope->cancellation.hosts());
  share_lineage(node, *opener.inherited, true);
  self->lock.lock_as_owner_and([&node, &from, self](biased_lock::ticket held) {
    self->link(node);
    if (may_pass_down(from)) return copy_from_parent_and_unlock(node, held);
    biased_lock::unlock(held);
  });
}

scope_base::scope_base(void* joiner, const joiner_ops& ops, options& settings, call_site site) {
  open_in_general(joiner, ops, site, &settings, tbb::task::current_context(), stack_position());
}

[[gnu::noinline]] void scope_base::open_in_general(void* joiner, const joiner_ops& ops,
                                                   call_site site, options* settings,
                                                   caller_group group, std::uintptr_t stack) {
  node_ = &open_node(joiner, ops, site, settings, group);
  node_->owner_stack = stack;
  home_ = node_->thread;
}

}  // namespace taskscope::detail
