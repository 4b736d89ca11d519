#include "handlers.hpp"

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <taskscope/taskscope.hpp>

namespace requests {

using text_search::hits;

response on_plain_group(const workload& work, const request& asked, time_point /*deadline*/) {
  std::vector<hits> found(asked.count);
  tbb::task_group group;
  for (std::size_t index = 0; index != asked.count; ++index) {
    group.run([&, index] { found[index] = work.search(asked, index, text_search::never_stop); });
  }
  group.wait();
  return found;
}

response on_tuned_group(const workload& work, const request& asked, time_point deadline) {
  const auto is_late = [&] {
    return deadline != no_deadline && std::chrono::steady_clock::now() >= deadline;
  };
  if (is_late()) return std::nullopt;
  std::vector<hits> found(asked.count);
  const tbb::task_group_status status = tbb::this_task_arena::isolate([&] {
    tbb::task_group group;
    for (std::size_t index = 0; index != asked.count; ++index) {
      // A shard is so short that a check before it is enough.
      group.run([&, index] {
        if (is_late()) {
          group.cancel();
        } else {
          found[index] = work.search(asked, index, text_search::never_stop);
        }
      });
    }
    return group.wait();
  });
  if (status == tbb::canceled) return std::nullopt;
  return found;
}

response on_scope(const workload& work, const request& asked, time_point deadline) {
  try {
    auto scope = taskscope::open(taskscope::all_successful<hits>{},
                                 {.name = "request", .deadline = deadline});
    for (std::size_t index = 0; index != asked.count; ++index) {
      scope.fork(
          [&, index] { return work.search(asked, index, taskscope::this_task::is_cancelled); });
    }
    return scope.join();
  } catch (const taskscope::timeout_error&) {
    return std::nullopt;
  }
}

}  // namespace requests
