#include "calls/opening.hpp"

#include <algorithm>
#include <stdexcept>

#include "calls/closing.hpp"
#include "cancelling/cancellation.hpp"
#include "cancelling/timer.hpp"
#include "model/guest.hpp"
#include "model/node_pool.hpp"
#include "platform/hints.hpp"
#include "reporting/messages.hpp"
#include "reporting/observers.hpp"
#include "scheduling/entering.hpp"
#include "threads/own_threads.hpp"
#include "threads/vacancy.hpp"

namespace taskscope::detail {
namespace {

[[gnu::always_inline]] inline void descend_from(scope_node& node, const frame& opener) noexcept {
  node.parent = opener.enclosing;
  node.inherits_from = opener.canceller;
  node.task.inherited = opener.inherited;
  node.outlet = opener.inherited->outlet;
  node.task.host = opener.host;
  node.exposed.store(false, std::memory_order_relaxed);
}

// For every node but a scope that shares the station of the subtask which opens it.
[[gnu::always_inline]] inline void stand_alone(thread_state& self, scope_node& node, place where,
                                               lane_kind kind, tbb::task_arena* arena) noexcept {
  const frame opener = surroundings(self, where);
  const lineage& from = *opener.inherited;
  descend_from(node, opener);
  if (from.heir != nullptr) from.heir->attach();
  if (kind != lane_kind::scope) {
    node.mark_for_cleaning();
    node.kind = kind;
    node.floor = &node;
    node.exposed.store(true, std::memory_order_relaxed);
    // That context may cut an algorithm short before the walk that cancelled it has come here.
    if (opener.canceller != nullptr && opener.group != nullptr) node.watched_group = opener.group;
    return;
  }
  node.own_lineage = {.values = from.values,
                      .outlet = &node.own_station,
                      .root = from.root != nullptr ? from.root : &node,
                      .domain = &node,
                      .confined = from.confined || arena != nullptr};
  node.task.inherited = &node.own_lineage;
  node.outlet = &node.own_station;
  node.own_station.begin(from.outlet, arena, self.current_dispatcher());
  bridge::copy_floating_point_mode(node.context, opener.group);
}

void take_options(scope_node& node, options& settings) {
  if (settings.arena != nullptr && settings.threads) {
    throw std::invalid_argument(describe(node) +
                                ": options has both an arena and threads, but a subtask can run in "
                                "only one place. Leave one of them out.");
  }
  if (settings.arena != nullptr) settings.arena->initialize();
  if (settings.threads) node.threads = std::make_unique<own_threads>(std::move(settings.threads));
  node.arena = settings.arena;
  node.max_concurrency = settings.max_concurrency;
  node.max_pending = settings.max_pending;
  if (settings.max_pending != 0) node.room_until = 0;
  node.any_task_may_fork = settings.any_task_may_fork;
  if ((node.any_task_may_fork || node.max_concurrency != 0) && node.arena == nullptr &&
      node.threads == nullptr) {
    node.home_arena.emplace(tbb::attach{});
  }
}

void arm(scope_node& node, const options& settings) {
  instant deadline = settings.deadline.value();
  if (settings.timeout.value() != nanoseconds::max()) {
    deadline = std::min(deadline, saturating_add(now(), settings.timeout.value()));
  }
  if (deadline != never) set_deadline(node, deadline);
  if (settings.stop.stop_possible()) node.stop_link.emplace(settings.stop, stop_relay{&node});
}

// What must be in place before other threads can see the node.
[[gnu::noinline]] void prepare(scope_node& node, lane_kind kind, options* settings) {
  try {
    node.mark_for_cleaning();
    if (settings != nullptr) {
      node.name = std::move(settings->name);
      node.reserve = settings->reserve.value();
    }
    if (node.thread->stack_is_nearly_full() && kind != lane_kind::sleeper) {
      throw nesting_error(describe(node) +
                          ": this thread's stack is nearly used up. Nest fewer scopes, by doing "
                          "small pieces of work serially, or give the thread a larger stack.");
    }
    if (settings != nullptr && kind == lane_kind::scope) take_options(node, *settings);
    if (kind != lane_kind::sleeper) attach_observers(node);
    node.cancel_reported.store(true, std::memory_order_relaxed);  // held back until on_open
    if (node.observers != nullptr || !node.is_unrestricted() || node.max_pending != 0 ||
        node.any_task_may_fork) {
      node.needs = grade::full;
    }
  } catch (...) {
    node.phase.store(scope_phase::closed, std::memory_order_relaxed);
    recycle(node);
    throw;
  }
}

// What may cancel the node, or needs it in the tree.
[[gnu::noinline]] void activate(scope_node& node, const options* settings, bool stands_alone) {
  try {
    thread_state& self = *node.thread;
    if (node.observers != nullptr) {
      notify(node, &observer::on_open);
      node.cancel_reported.store(false);
      if (!is_inherited(node.why.load())) report_cancellation(node);
    }
    if (settings != nullptr) arm(node, *settings);
    if (stands_alone && node.task.host != nullptr) watch_hosts(self);
    if (self.blocked != 0 && node.has_own_station() && node.own_lineage.root == &node) {
      vacate(node.own_station, self.blocked);
    }
  } catch (...) {
    close_and_recycle(node);
    throw;
  }
}

// A node with all that does not depend on where it is opened.
[[gnu::always_inline]] inline scope_node& new_node(thread_state& self, void* joiner,
                                                   const joiner_ops* hooks, call_site site) {
  scope_node& node = take_node(self);
  node.thread = &self;
  node.joiner = joiner;
  node.hooks = hooks;
  node.needs = hooks != nullptr && hooks->plain ? grade::plain : grade::hooked;
  node.site = site;
  node.deadline.store(never, std::memory_order_relaxed);
  node.forked.store(0, std::memory_order_relaxed);
  node.finished.store(0, std::memory_order_relaxed);
  node.phase.store(scope_phase::open, std::memory_order_relaxed);
  node.opened = os::coarse_now();
  return node;
}

// Field by field: g++ copies a whole place through the stack, in wider loads than it was stored
// with, and waiting for those takes a tenth of a scope's time.
[[gnu::always_inline]] inline place note_place(const thread_state& self,
                                               scope_node& node) noexcept {
  const place where = self.here();
  node.opened_at.top = where.top;
  node.opened_at.group = where.group;
  node.opened_at.loop = where.loop;
  return where;
}

[[gnu::always_inline]] inline bool can_share_station(place where) noexcept {
  return usually(where.top->local) && usually(where.group == where.top->group);
}

[[gnu::always_inline]] inline void share_station(scope_node& node, const frame& opener) noexcept {
  descend_from(node, opener);
  bridge::mode_of(node.context) = bridge::mode_of(*opener.group);
}

[[gnu::always_inline]] inline bool needs_preparing(const thread_state& self) noexcept {
  return rarely(any_observer()) || rarely(self.stack_is_nearly_full());
}

[[gnu::always_inline]] inline void enter_tree(thread_state& self, scope_node& node) noexcept {
  const lane* const from = node.inherits_from;
  const owner_guard guard(self);
  self.link(node);
  follow_parent(node, from);
}

[[gnu::noinline]] void open_in_full(scope_node& node, lane_kind kind, options* settings) {
  thread_state& self = *node.thread;
  const place where = note_place(self, node);
  tbb::task_arena* const arena = settings != nullptr ? settings->arena : nullptr;
  const bool stands_alone =
      kind != lane_kind::scope || !can_share_station(where) || arena != nullptr;
  if (stands_alone) {
    stand_alone(self, node, where, kind, arena);
  } else {
    share_station(node, *where.top);
  }
  const bool elaborate = settings != nullptr || needs_preparing(self);
  if (elaborate) prepare(node, kind, settings);
  enter_tree(self, node);
  if (elaborate || (stands_alone && (node.task.host != nullptr || self.blocked != 0))) {
    activate(node, settings, stands_alone);
  }
}

[[gnu::noinline]] scope_node& open_node(lane_kind kind, void* joiner, const joiner_ops* hooks,
                                        options* settings, call_site site) {
  scope_node& node = new_node(this_thread(), joiner, hooks, site);
  open_in_full(node, kind, settings);
  return node;
}

}  // namespace

scope_base::scope_base(void* joiner, const joiner_ops& ops, std::source_location location,
                       const char* form)
    : node_(nullptr), home_(current_thread) {
  if (rarely(home_ == nullptr) || rarely(home_->free_nodes == nullptr)) {
    node_ = &open_node(lane_kind::scope, joiner, &ops, nullptr, {location, form});
    home_ = current_thread;
    return;
  }
  thread_state& self = *home_;
  scope_node& node = new_node(self, joiner, &ops, {location, form});
  node_ = &node;
  const frame& opener = *self.running;
  if (self.has_dispatcher() && can_share_station(note_place(self, node)) &&
      !needs_preparing(self)) {
    share_station(node, opener);
    enter_tree(self, node);
  } else {
    open_in_full(node, lane_kind::scope, nullptr);
  }
}

scope_base::scope_base(void* joiner, const joiner_ops& ops, options& settings, call_site site)
    : node_(&open_node(lane_kind::scope, joiner, &ops, &settings, site)), home_(node_->thread) {}

temporary_node::temporary_node(lane_kind kind, options* settings, call_site site)
    : node(open_node(kind, nullptr, nullptr, settings, site)) {}

temporary_node::~temporary_node() { close_and_recycle(node); }

}  // namespace taskscope::detail
