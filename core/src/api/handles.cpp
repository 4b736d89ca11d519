// What a subtask's handle does. Its scope may be long gone, so it is found by its id.

#include <string>
#include <taskscope/detail/subtask_record.hpp>

#include "api/ownership.hpp"
#include "cancel/cancellation.hpp"
#include "os/hints.hpp"
#include "report/messages.hpp"
#include "sched/waiting.hpp"
#include "tree/pin.hpp"
#include "tree/record_life.hpp"

namespace taskscope::detail {
namespace {

// The handle's scope, if the caller owns it and has neither joined nor closed it.
scope_node* unjoined_own_scope(subtask_link link) noexcept {
  if (link.home != current_thread) return nullptr;
  tree_link* const found = [&] {
    const owner_guard guard(*link.home);
    return link.home->find(link.record->scope_id);
  }();
  if (found == nullptr) return nullptr;
  scope_node& scope = static_cast<scope_node&>(*found);
  return scope.phase() == scope_phase::open && is_owner(scope) ? &scope : nullptr;
}

[[noreturn]] void throw_too_early(const scope_node& scope, const char* call) {
  throw state_error(describe(scope) + ": " + call +
                    " was called before join(). Join first, or pass the result on with after().");
}

[[noreturn]] void throw_no_result(subtask_link link, verdict state) {
  if (state != verdict::pending && link.record->error) std::rethrow_exception(link.record->error);
  std::string subject = "subtask " + std::to_string(link.record->index);
  if (state != verdict::pending) throw state_error(subject + " has no result: it was cancelled.");
  {
    const thread_guard guard(*link.home);
    if (tree_link* found = link.home->find(link.record->scope_id)) {
      subject = describe(static_cast<scope_node&>(*found)) + ": " + subject;
    }
  }
  throw state_error(subject +
                    " has not finished, and get() never waits. Read it after join(), or in a "
                    "subtask that was forked with after() on it.");
}

// The locals that subtasks borrow are about to be destroyed.
void stop_before_unwinding(subtask_link link) noexcept {
  if (link.home->exceptions_in_flight() <= link.record->exceptions_at_fork) return;
  if (scope_node* scope = unjoined_own_scope(link)) {
    cancel(*scope, cancel_reason::closed);
    scope->enter(scope_phase::joining);
    wait_for_subtasks(*scope);
    scope->enter(scope_phase::open);
  }
}

[[gnu::noinline]] void drop_in_general(subtask_link link) noexcept {
  if (link.home == current_thread) stop_before_unwinding(link);
  release(*link.record, *link.home, current_thread);
}

[[gnu::noinline]] void require_value_in_general(subtask_link link) {
  if (link.record == nullptr) {
    throw state_error(
        "get() was called on an empty or moved-from handle. Use the one it was moved to.");
  }
  if (const scope_node* scope = unjoined_own_scope(link)) throw_too_early(*scope, "get()");
  const verdict state = link.record->state.load(std::memory_order_acquire);
  if (state != verdict::succeeded) throw_no_result(link, state);
}

}  // namespace

void require_value(subtask_record* record, thread_state* home) {
  // Nearly always the scope is the thread's newest, and has just been joined.
  if (usually(record != nullptr) && usually(home == current_thread) &&
      usually(home->top->id == record->scope_id) &&
      usually(!static_cast<const scope_node*>(home->top)->is_live()) &&
      usually(record->state.load(std::memory_order_acquire) == verdict::succeeded)) {
    return;
  }
  require_value_in_general({record, home});
}

std::exception_ptr error_of(subtask_link link) {
  if (link.record == nullptr) return nullptr;
  if (const scope_node* scope = unjoined_own_scope(link)) throw_too_early(*scope, "error()");
  const bool failed = link.record->state.load(std::memory_order_acquire) == verdict::failed;
  return failed ? link.record->error : nullptr;
}

void withdraw(subtask_link link) noexcept {
  if (link.record == nullptr || is_finished(*link.record)) return;
  // Relaxed: the walk takes the lock under which any lane claims the record.
  link.record->marks.fetch_or(subtask_record::withdrawn, std::memory_order_relaxed);
  stop_batch stops;
  if (const pin pinned = pin::if_live(*link.home, link.record->scope_id)) {
    cancel_running(pinned.scope(), *link.record, stops);
  }
  stops.stop_here();
}

void drop(subtask_record& record, thread_state& home) noexcept {
  if (usually(&home == current_thread) && usually(home.exceptions_in_flight() == 0)) {
    release_at_home(record, home);
  } else {
    drop_in_general({&record, &home});
  }
}

void throw_missing_value(std::size_t index, const std::exception_ptr& error) {
  if (error) std::rethrow_exception(error);
  throw state_error("the outcome of subtask " + std::to_string(index) +
                    " has no result: it was cancelled, or never ran. Check state() before get().");
}

}  // namespace taskscope::detail
