#include "cancelling/cancellation.hpp"

#include <optional>

#include "cancelling/timer.hpp"
#include "model/tree_walk.hpp"
#include "reporting/observers.hpp"

namespace taskscope::detail {
namespace {

bool own_deadline_has_passed(const scope_node& node) noexcept {
  const instant due = node.own_deadline.load(std::memory_order_relaxed);
  // It no longer counts if join_until() has brought the inherited one before it.
  return due != never && due <= node.deadline.load(std::memory_order_relaxed) && has_passed(due);
}

void inherit_deadline(scope_node& node, instant outer) noexcept {
  if (node.reserve.count() > 0 && outer != never) {
    const instant reserved = saturating_add(outer, -node.reserve);
    try {
      if (reserved < node.deadline.load(std::memory_order_relaxed) &&
          set_deadline_locked(node, reserved)) {
        flag(node, own(cancel_reason::deadline));
      }
    } catch (const std::exception&) {
      // No alarm could be set, but subtasks still look at the clock as they start and end.
      remove_alarm(node);
      node.own_deadline.store(reserved, std::memory_order_relaxed);
      node.limit_deadline(reserved);
    }
  }
  node.limit_deadline(outer);
}

struct origin {
  scope_node* node;
  cause why;
};

// Where the cancellation that is due in `start` begins: at the nearest node that is flagged, else
// at the outermost one that has a reason of its own.
origin find_origin(scope_node& start) noexcept {
  origin found{&start, own(cancel_reason::tbb_group)};
  for (scope_node* node = &start; node != nullptr;) {
    if (const cause why = node->why.load(std::memory_order_acquire); why != cause::none) {
      return {node, why};
    }
    if (own_deadline_has_passed(*node)) {
      found = {node, own(cancel_reason::deadline)};
    } else if (bridge::is_cancelled(*node->watched_group) ||
               (node->task.host != nullptr && bridge::is_cancelled(*node->task.host))) {
      found = {node, own(cancel_reason::tbb_group)};
    }
    const lane* const from = node->inherits_from;
    if (from != nullptr && from->withdrawn.load(std::memory_order_acquire)) {
      return {node, inherited(own(cancel_reason::requested))};
    }
    node = from != nullptr ? from->scope : nullptr;
  }
  return found;
}

}  // namespace

[[gnu::noinline]] bool flag(scope_node& node, cause why) noexcept {
  cause before = node.why.load(std::memory_order_acquire);
  if (before != cause::none) return false;
  if (own_deadline_has_passed(node)) why = own(cancel_reason::deadline);
  node.exposed.store(true, std::memory_order_release);
  if (!node.why.compare_exchange_strong(before, why)) return false;
  node.mark_for_cleaning();
  if (node.kind != lane_kind::region) bridge::cancel(node.context);
  if (node.kind == lane_kind::sleeper) node.signal.raise();
  return true;
}

[[gnu::noinline]] void copy_from_parent(scope_node& node) noexcept {
  const lane& from = *node.inherits_from;
  if (const cause why = from.scope->why.load(std::memory_order_acquire); why != cause::none) {
    flag(node, inherited(why));
  } else if (from.withdrawn.load(std::memory_order_acquire)) {
    flag(node, inherited(own(cancel_reason::requested)));
  }
  inherit_deadline(node, from.scope->deadline.load(std::memory_order_acquire));
}

[[gnu::noinline]] void spread(scope_node& node) noexcept {
  stop_triggers triggers;
  auto visit = [&](lane& next) {
    if (!next.is_guest()) {
      if (!next.scope->is_live()) return false;
      if (&next != &node) follow_parent(*next.scope, next.scope->inherits_from);
    }
    const bool flagged = next.scope->why.load(std::memory_order_acquire) != cause::none;
    if (flagged && !next.is_guest()) triggers.add(next.scope->scope_stop.take_trigger());
    if (flagged || next.withdrawn.load(std::memory_order_relaxed)) {
      triggers.add(next.stop.take_trigger());
    }
    return false;
  };
  {
    thread_guard guard(*node.thread);
    walk(guard, node, visit);
  }
  if (!is_inherited(node.why.load(std::memory_order_relaxed))) report_cancellation(node);
}

void cancel_running(scope_node& scope, const subtask_record& record) noexcept {
  bool found = false;
  auto mark = [&](lane& next) {
    // A lane that has just parked it matches too, and forgets the mark at its next claim.
    if (next.current.load(std::memory_order_relaxed) == &record) {
      next.withdrawn.store(true, std::memory_order_release);
      found = true;
    }
    return false;
  };
  {
    // A walk of its own: the subtask's heirs may come before its lane among the scope's guests.
    thread_guard guard(*scope.thread);
    walk(guard, scope, mark);
  }
  if (found) spread(scope);
}

[[gnu::noinline]] void carry_out(scope_node& node) noexcept {
  if (node.why.load(std::memory_order_acquire) != cause::none) return;
  const origin first = find_origin(node);
  if (flag(*first.node, first.why)) spread(*first.node);
  // If another thread set that flag, its walk may not have come this far yet.
  if (flag(node, inherited(first.why))) spread(node);
}

[[gnu::noinline]] void cancel(scope_node& node, cancel_reason reason) noexcept {
  if (!settle(node) && flag(node, own(reason))) spread(node);
}

void cancel_from_outside(scope_node& node, cancel_reason reason) noexcept {
  std::optional<pin> pinned;
  {
    const thread_guard guard(*node.thread);
    if (!node.is_live() || node.why.load(std::memory_order_relaxed) != cause::none) return;
    pinned.emplace(node);
  }
  cancel(node, reason);
}

void stop_relay::operator()() const noexcept {
  cancel_from_outside(*scope, cancel_reason::stop_token);
}

cancel_reason apparent_reason(const lane& where) noexcept {
  if (where.withdrawn.load(std::memory_order_acquire)) return cancel_reason::requested;
  return reason_of(find_origin(*where.scope).why);
}

void report_cancellation(scope_node& node) noexcept {
  const cause why = node.why.load(std::memory_order_acquire);
  if (node.observers != nullptr && why != cause::none && !node.cancel_reported.exchange(true)) {
    notify(node, &observer::on_cancel, reason_of(why));
  }
}

}  // namespace taskscope::detail
