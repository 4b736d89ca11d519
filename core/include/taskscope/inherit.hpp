#pragma once

/// @file
/// Carries a task's identity into the body of a TBB algorithm.

#include <concepts>
#include <functional>
#include <taskscope/detail/function_ref.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

namespace detail {

struct frame;

/// The task that called inherit(): one that the library runs, or else a plain TBB task.
struct benefactor {
  const frame* task;
  void* group;  // its tbb::task_group_context
};

[[nodiscard]] benefactor current_benefactor();
void run_for(benefactor task, function_ref fn);

template <class F>
class heir {
 public:
  heir(benefactor task, F fn) : task_(task), fn_(std::move(fn)) {}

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
    return call_through([this](function_ref body) { run_for(task_, body); },
                        [&] { return std::invoke(fn, std::forward<Arguments>(arguments)...); });
  }

  benefactor task_;
  F fn_;
};

}  // namespace detail

/// Wraps `fn` for a TBB algorithm. On every thread the wrapper acts for the calling task: it has
/// its cancellation, deadline and scoped values, and the scopes that it opens are that task's
/// children. It does not own the task's scopes. Like a lambda that captures by reference, it must
/// not be called once the task, or the with(), within() or shielded() call around this one, has
/// ended. Each call costs about as much as a small TBB task, so wrap a body that takes a range.
template <std::move_constructible F>
[[nodiscard]] auto inherit(F fn) {
  return detail::heir<F>(detail::current_benefactor(), std::move(fn));
}

}  // namespace taskscope
