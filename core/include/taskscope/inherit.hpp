#pragma once

/// @file
/// Carries a task's identity into the body of a TBB algorithm.

#include <concepts>
#include <cstdint>
#include <functional>
#include <taskscope/callable.hpp>
#include <taskscope/detail/function_ref.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

namespace detail {

struct frame;
struct frame_life;

/// The task that called inherit(): one that the library runs, or else a plain TBB task.
struct task_reference {
  const frame* task;
  void* group;             // its tbb::task_group_context
  const frame_life* life;  // tells whether `task` has ended; null if it never does
  std::uint64_t lives_before;
};

[[nodiscard]] task_reference refer_to_this_task();
void run_for(const task_reference& task, function_ref fn);

template <class F>
class inheritor {
 public:
  inheritor(task_reference task, F fn) : task_(task), fn_(std::move(fn)) {}

  template <class... Arguments>
    requires std::invocable<const F&, Arguments...>
  auto operator()(Arguments&&... arguments) const
      -> std::decay_t<std::invoke_result_t<const F&, Arguments...>> {
    return call(fn_, std::forward<Arguments>(arguments)...);
  }

  template <class... Arguments>
    requires std::invocable<F&, Arguments...>
  auto operator()(Arguments&&... arguments)
      -> std::decay_t<std::invoke_result_t<F&, Arguments...>> {
    return call(fn_, std::forward<Arguments>(arguments)...);
  }

 private:
  template <class Target, class... Arguments>
  auto call(Target& fn, Arguments&&... arguments) const {
    return call_through(
        "inherit()", [this](function_ref body) { run_for(task_, body); },
        [&] { return std::invoke(fn, std::forward<Arguments>(arguments)...); });
  }

  task_reference task_;
  F fn_;
};

}  // namespace detail

/// Wraps `fn` for a TBB algorithm. On every thread the wrapper acts for the calling task: it has
/// its cancellation, deadline and scoped values, and the scopes that it opens are that task's
/// children. It does not own the task's scopes. Each call costs about as much as a small TBB task,
/// so wrap a body that takes a range. A call throws state_error if the task, or the with(),
/// within() or shielded() call around this one, has ended.
template <std::move_constructible F>
[[nodiscard]] auto inherit(F fn) {
  reject_null(fn, "inherit()");
  return detail::inheritor<F>(detail::refer_to_this_task(), std::move(fn));
}

}  // namespace taskscope
