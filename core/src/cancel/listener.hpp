#pragma once

// The two ways in which code that is not asking hears of its task's cancellation.

#include <stop_token>

#include "tree/cancel_scope.hpp"
#include "tree/thread_state.hpp"
#include "tree/wake_signal.hpp"

namespace taskscope::detail {

/// While it lives, it raises a signal or cancels a context when the task is cancelled. Look at the
/// task once more after making it: a cancellation that came before is not announced.
class cancel_listener {
 public:
  /// @throws std::system_error if the task follows a TBB group, and the timer cannot be started.
  cancel_listener(thread_state& self, const frame& task, wake_signal& signal);
  cancel_listener(thread_state& self, const frame& task, bridge::context& group);

  cancel_listener(const cancel_listener&) = delete;
  ~cancel_listener();

 private:
  void begin(thread_state& self, const frame& task);

  listener_link link_;
  host_group own_host_;
  host_group* hosts_ = nullptr;
};

/// The token of `source`. Any thread may ask, while the scope exists.
[[nodiscard]] std::stop_token token_of(cancel_source& source);

/// Stops polling for that token, as its task has ended.
void end_token_watch(cancel_source& source) noexcept;

/// Also forgets the token, which is stopped first, if the task was cancelled.
void retire_token(cancel_source& source, bool cancelled) noexcept;

/// The groups that a scope or a wait in `task` follows. `own` is filled in if it is needed.
[[gnu::always_inline]] inline host_group* hosts_for(const frame& task, host_group& own,
                                                    tree_link& follower) noexcept {
  host_group* const inherited =
      task.canceller != nullptr ? task.canceller->scope->cancellation.hosts() : nullptr;
  if (usually(task.host == nullptr)) return inherited;
  own.group = task.host;
  own.outer = inherited;
  own.follower = &follower;
  return &own;
}

}  // namespace taskscope::detail
