#pragma once

// Fork and join on Taskflow's task groups.

#include <oneapi/tbb/task_arena.h>

#include <cstddef>
#include <optional>
#include <taskflow/taskflow.hpp>

#include "harness/timing.hpp"

namespace bench {

struct on_taskflow {
  static inline std::optional<tf::Executor> executor;

  // Runs the loop on a worker, where Taskflow is at its best: a thread from outside cannot help,
  // and would sleep and be woken in each operation.
  static void enter(const operation& loop) {
    const auto threads = static_cast<std::size_t>(tbb::this_task_arena::max_concurrency());
    if (!executor || executor->num_workers() != threads) executor.emplace(threads);
    executor->async(loop).get();
  }

  static void both(const auto& first, const auto& second) {
    tf::TaskGroup group = executor->task_group();
    group.silent_async(second);
    group.silent_async(first);
    group.corun();
  }

  static void beside(const auto& here, const auto& forked) {
    tf::TaskGroup group = executor->task_group();
    group.silent_async(forked);
    here();
    group.corun();
  }

  static void each(std::size_t count, const auto& body) {
    tf::TaskGroup group = executor->task_group();
    for (std::size_t left = count; left != 0; --left) {
      group.silent_async([&body, left] { body(left - 1); });
    }
    group.corun();
  }
};

}  // namespace bench
