#include "tbb/bridge.hpp"

#include <atomic>
#include <thread>

// With its assertions on, oneTBB poisons a context as it is destroyed. So there a context that has
// children may not be rebuilt, which is what the flag is read for.
#if defined(TASKSCOPE_TBB_HAS_CHILD_FLAG) && !TBB_USE_ASSERT
#define TASKSCOPE_READ_CHILD_FLAG 1
#endif

namespace taskscope::detail::bridge {
namespace {

namespace d1 = tbb::detail::d1;
namespace r1 = tbb::detail::r1;

// Counts itself out of `count`, and calls `body` first if it runs on the thread that made it.
auto task_for_this_thread(function_ref body, d1::wait_context& count, bool& ran) noexcept {
  return stack_task([body, &count, &ran, thread = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == thread) {
      ran = true;
      body();
    }
    count.release();
  });
}

#ifdef TASKSCOPE_READ_CHILD_FLAG
using child_flag = std::atomic<std::uint8_t> context::*;
child_flag child_flag_member() noexcept;

// An explicit instantiation may name a private member.
template <child_flag Member>
struct child_flag_access {
  friend child_flag child_flag_member() noexcept { return Member; }
};
template struct child_flag_access<&context::my_may_have_children>;
#endif

// Reads protected members, where this oneTBB declares them.
template <std::derived_from<tbb::task_arena> Arena>
struct arena_members : Arena {
  static int reserved_slots(const Arena& arena) noexcept {
    if constexpr (requires { &arena_members::my_num_reserved_slots; }) {
      return static_cast<int>(arena.*&arena_members::my_num_reserved_slots);
    } else {
      return 0;
    }
  }

  static const void* identity(const Arena& arena) noexcept {
    if constexpr (requires { &arena_members::my_arena; }) {
      return arena.*&arena_members::my_arena;
    } else {
      return nullptr;
    }
  }
};

}  // namespace

void run_as_task(context& group, function_ref body) noexcept {
  // execute_and_wait() runs its task here and now, unless a critical task with a matching tag is
  // queued. Then it spawns the task instead, and a thief may get it. So it is tried again.
  for (bool ran = false; !ran;) {
    d1::wait_context count(1);
    auto task = task_for_this_thread(body, count, ran);
    r1::execute_and_wait(task, group, count, context_without_error());
  }
}

seat current_seat() noexcept {
#if __TBB_RESUMABLE_TASKS
  // The key that enumerable_thread_specific uses for ets_suspend_aware. Each slot has its own.
  return r1::current_suspend_point();
#else
  return nullptr;
#endif
}

#ifdef TASKSCOPE_READ_CHILD_FLAG
bool can_see_children() noexcept { return true; }

bool has_children(const context& group) noexcept {
  return (group.*child_flag_member()).load(std::memory_order_relaxed) != 0;
}
#else
bool can_see_children() noexcept { return false; }
bool has_children(const context& /*group*/) noexcept { return false; }
#endif

bool excludes_workers(const tbb::task_arena& arena) noexcept {
  return arena_members<tbb::task_arena>::reserved_slots(arena) >= arena.max_concurrency();
}

const void* identity_of(const tbb::task_arena& arena) noexcept {
  return arena_members<tbb::task_arena>::identity(arena);
}

void run_leftover_tasks(tbb::task_arena& arena) noexcept {
  // A thread takes from the arena's shared queue only when its own slot is empty, so it waits for a
  // marker there. enqueue() would start a worker even where none is allowed; submit() does not. If
  // workers keep getting the marker first, they are idle, and will take what is left.
  constexpr int most_attempts = 8;
  bool ran = false;
  for (int attempt = 0; attempt != most_attempts && !ran; ++attempt) {
    context group(context::isolated);
    d1::wait_context count(1);
    auto nothing = [] {};
    auto marker = task_for_this_thread(nothing, count, ran);
    submit(static_cast<d1::task&>(marker), arena, group, false);
    arena.execute([&] { r1::wait(count, group); });
  }
}

void latch::wait(tag isolation) noexcept {
  const auto run_tasks = [this] { r1::wait(count_, context_without_error()); };
  isolation == no_isolation ? run_tasks() : isolate(isolation, run_tasks);
}

}  // namespace taskscope::detail::bridge
