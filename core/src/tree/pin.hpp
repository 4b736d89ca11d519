#pragma once

#include <cassert>

#include "tree/cancel_scope.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// Keeps a scope from being joined, for a thread that is not part of its work.
class pin {
 public:
  /// Pins nothing if the scope is null, or has been joined. The caller holds its thread's lock.
  explicit pin(cancel_scope* scope) noexcept
      : scope_(scope != nullptr && scope->is_live() ? scope : nullptr) {
    assert(scope == nullptr || scope->thread->lock.is_locked());
    if (scope_ != nullptr) scope_->pins.add();
  }

  /// The same for a caller that holds no lock.
  [[nodiscard]] static pin if_live(cancel_scope& scope) noexcept {
    const thread_guard guard(*scope.thread);
    return pin(&scope);
  }

  /// The same for the scope with this id, which may be gone.
  [[nodiscard]] static pin if_live(thread_state& thread, std::uint64_t id) noexcept {
    const thread_guard guard(thread);
    return pin(static_cast<cancel_scope*>(thread.find(id)));
  }

  pin(const pin&) = delete;
  ~pin() {
    if (scope_ != nullptr) scope_->pins.remove();
  }

  explicit operator bool() const noexcept { return scope_ != nullptr; }
  [[nodiscard]] cancel_scope& scope() const noexcept { return *scope_; }

 private:
  cancel_scope* scope_;
};

}  // namespace taskscope::detail
