#include "joining.hpp"

#include <taskscope/detail/scope_base.hpp>

#include "cancellation.hpp"
#include "execution.hpp"
#include "messages.hpp"
#include "ownership.hpp"
#include "timer.hpp"
#include "waiting.hpp"

namespace taskscope::detail {
namespace {

// Marks the node joined if nothing is unfinished. Under one lock with the last look at the
// deadline, so that is_cancelled(), once true, stays true.
[[gnu::always_inline]] inline bool try_to_end(scope_node& node, bool& cancelled) noexcept {
  const owner_guard guard(*node.thread);
  if (!node.queue.empty() || node.holds.load(std::memory_order_relaxed) != 0) return false;
  cancelled = node.looks_cancelled();
  node.phase.store(scope_phase::joined, std::memory_order_relaxed);
  if (node.own_deadline.load(std::memory_order_relaxed) != never) remove_alarm(node);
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

[[gnu::always_inline]] inline void complete_inline(scope_node& node) noexcept {
  node.phase.store(scope_phase::busy, std::memory_order_relaxed);
  const bool unrestricted = node.is_unrestricted();
  if (unrestricted && node.forked.load(std::memory_order_relaxed) != 0) {
    drain(node, scope_node::unlimited);
  }
  bool cancelled = false;
  if (!unrestricted || !try_to_end(node, cancelled)) {
    wait_for_subtasks(node);
    try_to_end(node, cancelled);
  }
  if (node.has_own_station()) node.own_station.recall();
  if (cancelled) [[unlikely]] {
    announce_cancellation(node);
  }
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

void complete(scope_node& node) noexcept { complete_inline(node); }

void throw_interrupted(const scope_node& node, cause why) {
  if (why == own(cancel_reason::deadline)) throw timeout_error(describe(node) + " timed out");
  throw cancelled_error(reason_of(why), describe(node));
}

bool scope_base::join() {
  scope_node& scope = *node_;
  if (!is_plainly_owned(scope)) [[unlikely]] {
    require_open_owner(scope, "join()");
  }
  complete_inline(scope);
  // A canceller sets the cause before it marks the node.
  return (scope.why.load(std::memory_order_relaxed) != cause::none ||
          scope.needs_cleaning.load(std::memory_order_relaxed)) &&
         judge(scope);
}

void scope_base::fail() { node_->failures.throw_failed(*node_); }

void scope_base::shorten_deadline(any_time_point deadline) {
  scope_node& scope = *node_;
  require_open_owner(scope, "join_until()");
  if (settle(scope) || deadline.value() >= scope.deadline.load(std::memory_order_relaxed)) return;
  set_deadline(scope, deadline.value());
  spread(scope);
}

}  // namespace taskscope::detail
