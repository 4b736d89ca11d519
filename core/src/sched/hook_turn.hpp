#pragma once

// Lets a scope's hooks run one at a time, in order of arrival.
//
// A hook may be slow, or wait. So a thread whose turn is long in coming sleeps, and counts as
// blocked. Meanwhile no other thread starts a subtask of that scope: it would only end up in this
// queue too. That is how a slow consumer holds back both memory and threads.

#include "os/biased_lock.hpp"
#include "os/intrusive_list.hpp"
#include "tree/scope_node.hpp"
#include "tree/wake_signal.hpp"

namespace taskscope::detail {

class hook_turn {
 public:
  [[gnu::always_inline]] void take(scope_node& scope, thread_state& self) noexcept {
    if (const biased_guard guard(lock_, &self == scope.thread); usually(!is_taken_)) {
      is_taken_ = true;
      return;
    }
    queue_up(scope, self);
  }

  [[gnu::always_inline]] void give_up(const scope_node& scope, const thread_state& self) noexcept {
    waiter* next = nullptr;
    {
      const biased_guard guard(lock_, &self == scope.thread);
      next = waiters_.pop_front();
      is_taken_ = next != nullptr;
    }
    if (rarely(next != nullptr)) next->signal.raise();
  }

 private:
  struct waiter : list_member<waiter> {
    wake_signal signal;  // raised once, when the turn is this thread's
  };

  void queue_up(scope_node& scope, thread_state& self) noexcept;

  biased_lock lock_;  // its owner is the scope's thread; it guards the rest
  bool is_taken_ = false;
  intrusive_list<waiter> waiters_;
};

}  // namespace taskscope::detail
