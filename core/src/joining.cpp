#include "joining.hpp"

#include <taskscope/detail/scope_base.hpp>

#include "cancellation.hpp"
#include "execution.hpp"
#include "messages.hpp"
#include "observers.hpp"
#include "ownership.hpp"
#include "timer.hpp"
#include "waiting.hpp"

namespace taskscope::detail {
namespace {

// Marks the node joined if nothing is unfinished. Under one lock with the last look at the
// deadline, so that is_cancelled(), once true, stays true.
[[gnu::always_inline]] inline bool try_to_end(thread_state& self, scope_node& node,
                                              bool& cancelled) noexcept {
  const owner_guard guard(self);
  if (rarely(!node.queue.empty()) || rarely(node.holds.load(std::memory_order_relaxed) != 0)) {
    return false;
  }
  if (node.is_in_doubt()) {
    cancelled = node.is_due();
    remove_alarm(node);
  }
  node.phase.store(scope_phase::joined, std::memory_order_relaxed);
  return true;
}

[[gnu::noinline]] void announce_cancellation(scope_node& node) noexcept {
  carry_out(node);
  report_cancellation(node);
  // The canceller may not have got that far.
  for (const stop_slot* slot : {&node.scope_stop, &node.stop}) {
    if (!slot->is_used()) continue;
    std::stop_source source = [&] {
      const owner_guard guard(*node.thread);
      return slot->source();
    }();
    source.request_stop();
  }
}

// Returns whether it was cancelled.
template <bool Plain>
[[gnu::always_inline]] inline bool complete_as(scope_node& node) noexcept {
  thread_state& self = *node.thread;
  node.phase.store(scope_phase::busy, std::memory_order_relaxed);
  const bool unrestricted = Plain || node.is_unrestricted();
  if constexpr (Plain) {
    drain_as<true>(self, node, node, scope_node::unlimited);
  } else if (unrestricted && node.kind == lane_kind::scope) {
    drain(node, scope_node::unlimited);
  }
  bool cancelled = false;
  if (!unrestricted || rarely(!try_to_end(self, node, cancelled))) {
    wait_for_subtasks(node);
    try_to_end(self, node, cancelled);
  }
  if (rarely(node.has_own_station())) node.own_station.recall();
  if (rarely(cancelled)) announce_cancellation(node);
  return cancelled;
}

[[gnu::noinline]] bool judge(scope_node& scope) {
  scope.thread->heap.collect();
  if (scope.failures.hook_failed()) scope.failures.throw_failed(scope);
  const cause why = scope.why.load(std::memory_order_acquire);
  if (why == cause::none || why == own(cancel_reason::joiner) ||
      why == own(cancel_reason::requested)) {
    return false;
  }
  if (why == own(cancel_reason::deadline) && scope.hooks->handles_timeout) return true;
  throw_interrupted(scope, why);
}

}  // namespace

[[gnu::noinline]] void complete(scope_node& node) noexcept { complete_as<false>(node); }

void throw_interrupted(const scope_node& node, cause why) {
  if (why == own(cancel_reason::deadline)) throw timeout_error(describe(node) + " timed out");
  throw cancelled_error(reason_of(why), describe(node));
}

bool scope_base::join() {
  scope_node& scope = *node_;
  if (usually(scope.plain) && is_plainly_owned(scope)) {
    const bool cancelled = complete_as<true>(scope);
    if (usually(!cancelled && !scope.needs_cleaning.load(std::memory_order_relaxed))) return false;
  } else {
    if (!is_plainly_owned(scope)) require_open_owner(scope, "join()");
    complete(scope);
  }
  return judge(scope);
}

void scope_base::fail() { node_->failures.throw_failed(*node_); }

void scope_base::unwrap(const failed_error& error) const {
  for (const std::exception_ptr& other : error.errors().subspan(1)) {
    notify(*node_, &observer::on_unreported_error, other);
  }
  error.rethrow_cause();
}

void scope_base::shorten_deadline(any_time_point deadline) {
  scope_node& scope = *node_;
  require_open_owner(scope, "join_until()");
  if (settle(scope) || deadline.value() >= scope.deadline.load(std::memory_order_relaxed)) return;
  set_deadline(scope, deadline.value());
  spread(scope);
}

}  // namespace taskscope::detail
