#pragma once

// Fork and join on each library, behind three functions, so that a workload is written once and
// every side runs the same subtasks in the same shape:
//
//   both(first, second)   two subtasks
//   beside(here, forked)  one subtask, and a plain call while it is pending
//   each(count, body)     body(0) to body(count - 1), a subtask each; count is 1 at least
//
// When nothing is stolen, all of them run the work in that order.

#include <oneapi/tbb/task_group.h>

#include <cstddef>
#include <string>
#include <taskscope/taskscope.hpp>
#include <utility>
#include <vector>

#include "harness/tally.hpp"
#include "harness/timing.hpp"

#ifdef BENCH_WITH_TASKFLOW
#include "rows/on_taskflow.hpp"
#endif

namespace bench {

namespace ts = taskscope;

template <class Scope, std::invocable<std::size_t> Body>
auto fork_and_join(Scope&& scope, std::size_t count, const Body& body) {
  for (std::size_t index = 0; index != count; ++index) {
    scope.fork([&body, index] { return body(index); });
  }
  return scope.join();
}

struct on_scope {
  static void both(const auto& first, const auto& second) {
    auto scope = ts::open();
    scope.fork(first);
    scope.fork(second);
    scope.join();
  }

  static void beside(const auto& here, const auto& forked) {
    auto scope = ts::open();
    scope.fork(forked);
    here();
    scope.join();
  }

  static void each(std::size_t count, const auto& body) { fork_and_join(ts::open(), count, body); }
};

// A thread runs its own TBB tasks newest first, and run_and_wait saves the spawn of the last one.
struct on_task_group {
  static void both(const auto& first, const auto& second) {
    tbb::task_group group;
    group.run(second);
    group.run_and_wait(first);
  }

  static void beside(const auto& here, const auto& forked) {
    tbb::task_group group;
    group.run(forked);
    here();
    group.wait();
  }

  static void each(std::size_t count, const auto& body) {
    tbb::task_group group;
    for (std::size_t index = count - 1; index != 0; --index) {
      group.run([&body, index] { body(index); });
    }
    group.run_and_wait([&body] { body(std::size_t{0}); });
  }
};

// Gives the result that the others are checked against.
struct on_one_thread {
  static void both(const auto& first, const auto& second) {
    first();
    second();
  }

  static void beside(const auto& here, const auto& forked) { both(here, forked); }

  static void each(std::size_t count, const auto& body) {
    for (std::size_t index = 0; index != count; ++index) body(index);
  }
};

inline void in_subtask(const operation& loop) { ts::all(loop); }

// The nearest thing to an empty subtask that can be checked.
inline constexpr auto count_in = [](std::size_t index) { tally::add(value_of(index)); };

inline contender empty_tasks(std::size_t count) {
  return {"task_group", [count] { on_task_group::each(count, count_in); }};
}

// Adds a row that runs `workload(way)` on every library.
template <std::invocable<on_scope> Workload>
void add_on_each_library(catalog& rows, std::string name, target goal, work job, Workload workload,
                         const setting& around = directly) {
  if (!job.reference) job.reference = [=] { workload(on_one_thread{}); };
  std::vector<contender> contenders{{"taskscope", [=] { workload(on_scope{}); }, around},
                                    {"task_group", [=] { workload(on_task_group{}); }, around}};
#ifdef BENCH_WITH_TASKFLOW
  contenders.push_back({"Taskflow", [=] { workload(on_taskflow{}); }, on_taskflow::enter, false});
#endif
  add_timed(rows, std::move(name), goal, job, contenders);
}

}  // namespace bench
