#include "calls/joining.hpp"

#include <array>
#include <stop_token>
#include <taskscope/detail/scope_base.hpp>

#include "calls/ownership.hpp"
#include "cancelling/cancellation.hpp"
#include "cancelling/timer.hpp"
#include "platform/hints.hpp"
#include "reporting/messages.hpp"
#include "reporting/observers.hpp"
#include "scheduling/execution.hpp"
#include "scheduling/waiting.hpp"

namespace taskscope::detail {
namespace {

bool is_idle(const scope_node& node) noexcept {
  return usually(node.queue.empty()) && usually(node.holds.load(std::memory_order_relaxed) == 0);
}

// Marks the node joined, if it is idle and nothing can be about to cancel it. The caller holds its
// thread's lock.
[[gnu::always_inline]] inline void try_to_end(scope_node& node) noexcept {
  if (is_idle(node) && !node.is_in_doubt() &&
      usually(node.pins.load(std::memory_order_acquire) == 0)) {
    node.phase.store(scope_phase::joined, std::memory_order_relaxed);
  }
}

// The last look at the deadline is under the lock that marks it joined, with no outsider at work.
// So is_cancelled() never changes after that, and never goes back.
[[gnu::noinline]] void end_with_care(scope_node& node) noexcept {
  thread_guard guard(*node.thread);
  if (!node.is_unrestricted() || !is_idle(node)) guard.unlocked([&] { wait_for_subtasks(node); });
  node.sealed = node.any_task_may_fork;
  for (;;) {
    guard.wait_for_zero(node.pins);
    if (node.why.load(std::memory_order_acquire) != cause::none || !node.looks_cancelled()) break;
    guard.unlocked([&] { carry_out(node); });
  }
  node.phase.store(scope_phase::joined, std::memory_order_relaxed);
  remove_alarm(node);
  if (node.why.load(std::memory_order_relaxed) == cause::none) return;

  // The canceller's walk may not have got this far.
  node.mark_for_cleaning();
  std::array sources{node.scope_stop.source(), node.stop.source()};
  guard.unlocked([&] {
    for (std::stop_source& source : sources) source.request_stop();
    report_cancellation(node);
  });
}

// The last steps, once the owner has run what it could of its own queue.
[[gnu::always_inline]] inline void wrap_up(const thread_state& self, scope_node& node) noexcept {
  if (rarely(node.is_live())) end_with_care(node);
  if (rarely(node.has_own_station())) {
    // Left to close() if the runner lies under newer ones, which TBB would have to search through.
    if (self.top != &node || !node.own_station.recall()) node.mark_for_cleaning();
  }
}

[[gnu::noinline]] bool judge(scope_node& scope) {
  scope.reclaim_lines();
  scope.thread->heap.collect_after(scope.forked.load(std::memory_order_relaxed));
  if (scope.failures.hook_failed()) throw scope.failures.make_error(scope, nullptr);
  const cause why = scope.why.load(std::memory_order_acquire);
  if (why == cause::none || why == own(cancel_reason::joiner) ||
      why == own(cancel_reason::requested)) {
    return false;
  }
  if (why == own(cancel_reason::deadline) && scope.hooks->handles_timeout) return true;
  throw_interrupted(scope, why);
}

[[gnu::noinline]] bool join_in_full(scope_node& scope) {
  if (!is_plainly_owned(scope)) require_open_owner(scope, "join()");
  complete(scope);
  return judge(scope);
}

template <grade Grade>
[[gnu::always_inline]] inline bool join_as(thread_state& self, scope_node& scope) {
  bridge::dispatcher* const dispatcher = self.current_dispatcher();
  if (!is_plainly_owned_at(scope, self.here())) return join_in_full(scope);
  scope.phase.store(scope_phase::busy, std::memory_order_relaxed);
  drain_as<Grade, false>(self, dispatcher, scope, scope, scope_node::unlimited,
                         [&scope] { try_to_end(scope); });
  wrap_up(self, scope);
  return rarely(scope.needs_cleaning.load(std::memory_order_relaxed)) && judge(scope);
}

[[gnu::noinline]] bool join_hooked(thread_state& self, scope_node& scope) {
  return join_as<grade::hooked>(self, scope);
}

}  // namespace

[[gnu::noinline]] void complete(scope_node& node) noexcept {
  node.phase.store(scope_phase::busy, std::memory_order_relaxed);
  if (node.is_unrestricted()) {
    if (node.kind == lane_kind::scope) drain(node, scope_node::unlimited);
    const owner_guard guard(*node.thread);
    try_to_end(node);
  }
  wrap_up(*node.thread, node);
}

void throw_interrupted(const scope_node& node, cause why) {
  if (why == own(cancel_reason::deadline)) throw timeout_error(describe(node) + " timed out");
  throw cancelled_error(reason_of(why), describe(node));
}

bool scope_base::join() {
  scope_node& scope = *node_;
  if (rarely(home_ != current_thread) || rarely(scope.needs == grade::full))
    return join_in_full(scope);
  return usually(scope.needs == grade::plain) ? join_as<grade::plain>(*home_, scope)
                                              : join_hooked(*home_, scope);
}

void scope_base::fail(const std::exception_ptr& cause) {
  throw node_->failures.make_error(*node_, cause);
}

void scope_base::unwrap(const failed_error& error) const {
  for (const std::exception_ptr& other : error.errors().subspan(1)) {
    notify(*node_, &observer::on_unreported_error, other);
  }
  error.rethrow_cause();
}

void scope_base::shorten_deadline(any_time_point deadline) {
  scope_node& scope = *node_;
  require_open_owner(scope, "join_until()");
  if (settle(scope)) return;
  set_deadline(scope, deadline.value());
  spread(scope);
}

}  // namespace taskscope::detail
