#pragma once

// Running users' code in a frame, and under a TBB context.

#include <concepts>
#include <cstdint>
#include <taskscope/detail/function_ref.hpp>
#include <utility>

#include "os/hints.hpp"
#include "sched/recursion.hpp"
#include "tbb/context_pool.hpp"
#include "tree/lane.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// The frame's life, which is made if it has none. For the frame's thread.
frame_life& life_of(thread_state& self, const frame& running);

/// Tells the wrappers that inherit() has made in the frame that it has ended.
void end_life(thread_state& self, const frame& ended) noexcept;

/// Makes a frame the running one while it lives.
class frame_guard {
 public:
  [[gnu::always_inline]] frame_guard(thread_state& self, const frame& next) noexcept
      : self_(self), next_(next), outer_(std::exchange(self.running, &next)) {}
  frame_guard(const frame_guard&) = delete;

  [[gnu::always_inline]] ~frame_guard() {
    self_.running = outer_;
    if (rarely(next_.life != nullptr)) end_life(self_, next_);
  }

 private:
  thread_state& self_;
  const frame& next_;
  const frame* outer_;
};

/// While it lives, the exceptions that are in flight now do not count as unwinding the running
/// task.
class exception_baseline {
 public:
  explicit exception_baseline(thread_state& self) noexcept
      : self_(self), outer_(std::exchange(self.exceptions_beneath, self.exceptions_in_flight())) {}
  exception_baseline(const exception_baseline&) = delete;
  ~exception_baseline() { self_.exceptions_beneath = outer_; }

 private:
  thread_state& self_;
  unsigned outer_;
};

/// Closes the scopes that are newer than `id`, and throws a structure_error which says that `who`
/// left one open.
[[noreturn]] void reject_left_open(thread_state& self, std::uint64_t id, const char* who);

/// Calls `body` in `next`, whose context is the current one. It closes any scope that `body` leaves
/// open. That is a structure_error, in which `who` names it, unless it threw.
template <std::invocable Body>
[[gnu::always_inline]] inline void call_in(thread_state& self, const frame& next, const char* who,
                                           Body body) {
  const frame_guard running(self, next);
  const std::uint64_t id = self.last_id;
  try {
    body();
  } catch (...) {
    close_since(self, id);
    throw;
  }
  if (rarely(self.top->id > id) && self.top->kind == link_kind::scope) {
    reject_left_open(self, id, who);
  }
}

/// The same, under `group`.
void call_under(bridge::context& group, thread_state& self, frame next, const char* who,
                function_ref body);

/// The same, for a frame that was made from surroundings(): under a context that nobody cancels.
void call_uncancelled(thread_state& self, frame next, const char* who, function_ref body);

/// Calls `body` under a new context for the lane's subtasks, and under a tag with which nothing has
/// been spawned yet. `body` must not throw.
template <std::invocable Body>
[[gnu::always_inline]] inline void enter_context_of(lane& here, bridge::tag unused,
                                                    Body body) noexcept {
  const context_pool::lease group(here.thread().contexts, context_use::uncancelled,
                                  here.task.inherited->mode);
  here.task.group = &group.get();
  bridge::run_as_isolated_task(group.get(), unused, body);
}

/// The same, for a `body` that isolates itself.
template <std::invocable Body>
void enter_context_of(lane& here, Body body) noexcept {
  enter_context_of(here, make_tag(bridge::tag_kind::entry, 0), body);
}

}  // namespace taskscope::detail
