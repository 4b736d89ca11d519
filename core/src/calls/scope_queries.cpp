// The members of a scope that any thread may call.

#include <taskscope/detail/scope_base.hpp>

#include "cancelling/cancellation.hpp"
#include "model/thread_state.hpp"

namespace taskscope::detail {
namespace {

// Whether the caller is running in the scope, which therefore cannot end.
bool is_inside(const scope_node& scope) noexcept {
  return current_thread != nullptr && current_thread->running->enclosing == &scope;
}

// The caller holds the thread's lock. A joined scope's deadline and TBB group no longer count.
bool is_cancelled_locked(const scope_node& scope) noexcept {
  return scope.is_live() ? scope.looks_cancelled()
                         : scope.why.load(std::memory_order_acquire) != cause::none;
}

}  // namespace

void scope_base::cancel() noexcept {
  if (is_inside(*node_)) {
    detail::cancel(*node_, cancel_reason::requested);
  } else {
    cancel_from_outside(*node_, cancel_reason::requested);
  }
}

bool scope_base::is_cancelled() const noexcept {
  const scope_node& scope = *node_;
  if (scope.why.load(std::memory_order_acquire) != cause::none) return true;
  // The TBB group may be gone once the scope has closed; without one, a "no" needs no lock.
  if (is_inside(scope)) return scope.looks_cancelled();
  if (scope.task.host == nullptr && !scope.looks_cancelled()) return false;
  const thread_guard guard(*scope.thread);
  return is_cancelled_locked(scope);
}

std::stop_token scope_base::stop_token() {
  scope_node& scope = *node_;
  const thread_guard guard(*scope.thread);
  scope.mark_for_cleaning();
  return scope.scope_stop.token(is_cancelled_locked(scope));
}

}  // namespace taskscope::detail
