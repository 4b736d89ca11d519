#pragma once

// Bodies that keep their thread busy until they are cancelled.

#include <oneapi/tbb/task_group.h>

#include <taskscope/this_task.hpp>

namespace bench {

inline void poll_scope() {
  while (!taskscope::this_task::is_cancelled()) {
  }
}

inline void poll_group() {
  while (!tbb::is_current_task_group_canceling()) {
  }
}

}  // namespace bench
