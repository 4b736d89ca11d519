#pragma once

// Places in oneTBB where a test knows which thread runs each task.

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <concepts>
#include <thread>

#include "tbb/arenas.hpp"
#include "tbb/bridge.hpp"

namespace assumptions {

namespace engine = taskscope::detail;
namespace bridge = engine::bridge;

/// Calls `fn` on a thread that has never used oneTBB.
template <std::invocable F>
void on_new_thread(F fn) {
  std::thread(fn).join();
}

/// An arena with room for two threads, which no worker enters.
inline tbb::task_arena workerless_arena() { return tbb::task_arena(2, 2); }

/// Calls `fn` as a task of a new group, which binds to the current context.
template <std::invocable F>
void in_new_group(F fn) {
  tbb::task_group().run_and_wait(fn);
}

/// What `ask` says in an enqueued task, for which this thread waits outside oneTBB.
inline bool on_worker(bool (*ask)()) {
  enum class answer { none, no, yes };
  std::atomic<answer> given{answer::none};
  tbb::task_arena arena(1, 0);
  arena.enqueue([&given, ask] { given = ask() ? answer::yes : answer::no; });
  while (given == answer::none) std::this_thread::yield();
  return given == answer::yes;
}

/// A context that no other group's cancellation reaches.
struct isolated_context : bridge::context {
  isolated_context() : bridge::context(isolated) {}
};

}  // namespace assumptions
