#pragma once

#include <algorithm>
#include <concepts>

#include "cancel/listener.hpp"
#include "sched/blocking_guard.hpp"
#include "tree/wake_signal.hpp"

namespace taskscope::detail {

/// Sleeps, as if in blocking(), until `done`, until `end`, or until the running task is cancelled.
/// Whoever makes `done` true raises the signal afterwards.
template <std::predicate Condition>
void wait_declared(const frame& task, wake_signal& signal, instant end, Condition done) {
  const auto must_wait = [&] { return !done() && !looks_cancelled(task) && now() < end; };
  if (!must_wait()) return;
  thread_state& self = this_thread();
  const cancel_listener listener(self, task, signal);
  const blocking_guard blocked(self, wait_kind::declared);
  for (signal.take(); must_wait(); signal.take()) {
    const cancel_source* const source = task.canceller;
    signal.sleep_until(source != nullptr ? std::min(end, source->scope->cancellation.deadline())
                                         : end);
  }
}

}  // namespace taskscope::detail
