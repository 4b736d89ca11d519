#pragma once

// All that the engine takes from tbb::detail: entry points that oneTBB's own headers call, and that
// its ABI therefore keeps. Each stands here with the reason why the documented API will not do.
// tests/assumptions checks what is said of them.

#include <oneapi/tbb/task.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <concepts>
#include <cstdint>
#include <taskscope/detail/function_ref.hpp>

#include "os/process_wide.hpp"

namespace taskscope::detail::bridge {

using context = tbb::task_group_context;

/// An isolation tag. A thread that waits under a tag takes only tasks spawned under the same one.
using tag = std::uint64_t;
inline constexpr tag no_isolation = 0;

/// Keeps the engine's tags apart from each other, and from oneTBB's own, which are addresses.
enum class tag_kind : std::uint8_t { subtasks = 4, runner, hook, entry };

constexpr tag make_tag(tag_kind kind, std::uint64_t number) noexcept {
  return static_cast<tag>(kind) << 61 | number;
}

/// A function, in the form in which oneTBB's entry points take one.
template <std::invocable F>
class delegate final : public tbb::detail::d1::delegate_base {
 public:
  explicit delegate(const F& target) : call_(target) {}

  bool operator()() const override {
    call_();
    return true;
  }

 private:
  F call_;
};

/// this_task_arena::isolate() under a chosen tag. That call takes its tag from a stack address, so
/// a task that was spawned in one call could not be waited for in another.
template <std::invocable F>
[[gnu::always_inline]] inline void isolate(tag isolation, F fn) {
  delegate body(fn);
  tbb::detail::r1::isolate_within_arena(body, static_cast<std::intptr_t>(isolation));
}

/// Calls `body` on this thread as a task of `group`. task_group::run_and_wait() would skip it if
/// `group` is cancelled, and may hand it to another thread. `body` must not throw.
void run_as_task(context& group, function_ref body) noexcept;

/// For a wait, which rethrows the exception in the context that it is given. This one never has
/// any.
[[nodiscard]] inline context& context_without_error() noexcept {
  struct isolated_context : context {
    isolated_context() : context(isolated) {}
  };
  return process_wide<isolated_context>();
}

/// A task on the caller's stack, which runs whether or not its group is cancelled.
template <std::invocable F>
class stack_task final : public tbb::detail::d1::task {
 public:
  explicit stack_task(F body) noexcept : body_(body) {}

 private:
  [[gnu::noinline]] task* execute(tbb::detail::d1::execution_data& /*data*/) override {
    body_();
    return nullptr;
  }
  task* cancel(tbb::detail::d1::execution_data& data) override { return execute(data); }

  F body_;
};

/// run_as_task() at half the cost, under a tag with which nothing has been spawned yet. No other
/// task can then come first, so this one need not be counted.
template <std::invocable F>
[[gnu::always_inline]] inline void run_as_isolated_task(context& group, tag unused,
                                                        F body) noexcept {
  isolate(unused, [&group, body] {
    tbb::detail::d1::wait_context count(0);
    stack_task task(body);
    tbb::detail::r1::execute_and_wait(task, group, count, context_without_error());
  });
}

/// Stands for one slot of one arena, for as long as that arena exists. No documented call tells
/// arenas apart. Null if this build of oneTBB cannot.
using seat = const void*;
[[nodiscard]] seat current_seat() noexcept;

/// Whether has_children() can tell. It reads a private member, which configuring has looked for.
[[nodiscard]] bool can_see_children() noexcept;

/// Whether a TBB algorithm or group is known to have been started under `group`.
[[nodiscard]] bool has_children(const context& group) noexcept;

/// Whether the arena, which must be attached, is known to keep all its slots from workers.
[[nodiscard]] bool excludes_workers(const tbb::task_arena& arena) noexcept;

/// Equal for the attached objects of one arena. Null if this oneTBB does not tell.
[[nodiscard]] const void* identity_of(const tbb::task_arena& arena) noexcept;

/// Runs the tasks that this thread left in its slot of `arena`, which it is not in now.
void run_leftover_tasks(tbb::task_arena& arena) noexcept;

/// A count of 0 or 1 that a thread can wait for inside TBB's scheduler. A deferred task of a
/// task_group would do, but could not be released without running TBB's allocator.
class latch {
 public:
  void close() noexcept { count_.reserve(); }
  void open() noexcept { count_.release(); }

  /// Runs tasks spawned under `isolation` until the latch is open.
  void wait(tag isolation) noexcept;

 private:
  tbb::detail::d1::wait_context count_{0};
};

}  // namespace taskscope::detail::bridge
