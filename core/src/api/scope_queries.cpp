// The members of a scope that any thread may call.

#include <taskscope/detail/scope_base.hpp>

#include "cancel/cancellation.hpp"
#include "cancel/listener.hpp"
#include "tree/scope_node.hpp"

namespace taskscope::detail {
namespace {

// Whether the caller is running in the scope, which therefore cannot end.
bool is_running_in(const scope_node& scope) noexcept {
  return current_thread != nullptr && current_thread->running->enclosing == &scope;
}

}  // namespace

void scope_base::cancel() noexcept {
  if (is_running_in(*node_)) {
    detail::cancel(*node_, cancel_reason::requested);
  } else {
    cancel_from_outside(*node_, cancel_reason::requested);
  }
}

bool scope_base::is_cancelled() const noexcept {
  const scope_node& scope = *node_;
  const cancel_state& state = scope.cancellation;
  if (state.recorded() != cause::none) return true;
  if (is_running_in(scope)) return state.looks_cancelled();
  // A TBB group may be gone once the scope has been joined; without one, a "no" needs no lock.
  if (state.hosts() == nullptr && !state.looks_cancelled()) return false;
  const thread_guard guard(*scope.thread);
  return scope.is_live() ? state.looks_cancelled() : state.recorded() != cause::none;
}

std::stop_token scope_base::stop_token() { return token_of(node_->whole); }

}  // namespace taskscope::detail
