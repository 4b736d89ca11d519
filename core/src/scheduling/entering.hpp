#pragma once

// Entering a frame, and finding the one that the calling code acts for.

#include <concepts>
#include <taskscope/detail/function_ref.hpp>

#include "model/scope_node.hpp"
#include "model/thread_state.hpp"

namespace taskscope::detail {

/// Calls `body` in `next`, on top of a TBB task whose context is `next.group` already.
template <std::invocable Body>
[[gnu::always_inline]] inline void push_frame(thread_state& self, frame& next,
                                              bridge::dispatcher* dispatcher, Body& body) noexcept {
  next.loop = dispatcher != nullptr ? dispatcher->loop : nullptr;
  const frame* const outer = std::exchange(self.running, &next);
  bridge::dispatcher* const outer_dispatcher = std::exchange(self.dispatcher, dispatcher);
  body();
  self.running = outer;
  self.dispatcher = outer_dispatcher;
}

/// enter(), by way of a real TBB task. That also binds a new context to the current one.
void enter_by_dispatch(thread_state& self, frame& next, bridge::tag isolation,
                       function_ref body) noexcept;

/// Calls `body` in `next`, under its TBB context and, unless it is 0, under `isolation`. Where it
/// can, it does to the thread's dispatcher what starting a TBB task would, at a tenth of the cost.
/// `dispatcher` is the current_dispatcher().
template <std::invocable Body>
[[gnu::always_inline]] inline void enter(thread_state& self, bridge::dispatcher* dispatcher,
                                         frame& next, bridge::tag isolation, Body body) noexcept {
  if (dispatcher == nullptr) [[unlikely]] {
    enter_by_dispatch(self, next, isolation, Body(body));  // a copy, so `body` stays in registers
    return;
  }
  bridge::context* const outer_group = std::exchange(dispatcher->group, next.group);
  const bridge::dispatcher::level outer_depth = std::exchange(dispatcher->depth, {});
  const bridge::tag outer_isolation = dispatcher->isolation;
  if (isolation != 0) dispatcher->isolation = isolation;
  push_frame(self, next, dispatcher, body);
  dispatcher->group = outer_group;
  dispatcher->depth = outer_depth;
  if (isolation != 0) dispatcher->isolation = outer_isolation;
}

/// Whether code at `where`, which is not is_direct(), is still the top frame's own:
/// the function that it gave to task_arena::execute().
bool is_behind_execute(const thread_state& self, place where) noexcept;

/// The frame that code at `where` acts for. Null in a plain TBB task.
[[gnu::always_inline]] inline const frame* acting_frame(const thread_state& self,
                                                        place where) noexcept {
  return is_direct(where) || is_behind_execute(self, where) ? where.top : nullptr;
}

/// What code at `where` has to pass on, as a frame. Its group is the current one.
[[gnu::always_inline]] inline frame surroundings(const thread_state& self, place where) noexcept {
  static constexpr frame none;
  const frame* const acting = acting_frame(self, where);
  const frame& from = acting != nullptr ? *acting : none;
  return {.group = where.group,
          .inherited = from.inherited,
          .canceller = from.canceller,
          .host = acting != nullptr ? from.host : where.group,
          .enclosing = from.enclosing,
          .loop = from.loop,
          .caller = where,
          .local = from.local && is_direct(where),
          .hook = from.hook};
}

/// The thread's context that nothing cancels, in the floating-point mode of `current`.
inline bridge::context& neutral_context(thread_state& self, bridge::context* current) {
  if (bridge::is_cancelled(self.neutral)) self.neutral.reset();  // by hand, from inside it
  bridge::copy_floating_point_mode(self.neutral, current);
  return self.neutral;
}

/// A frame for one of the scope's hooks: the values of open(), and no cancellation.
inline frame hook_frame(scope_node& scope, const lineage& inherited, bridge::context* group) {
  return {.group = group, .inherited = &inherited, .enclosing = &scope, .hook = true};
}

/// Calls users' code in `next`, which comes from surroundings(). Rethrows what `body` throws.
/// @throws structure_error if `body` leaves a scope open; `what` names it in the message.
void call_in(thread_state& self, frame next, const char* what, function_ref body);

}  // namespace taskscope::detail
