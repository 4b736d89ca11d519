#pragma once

// A scope whose subtasks each get a thread from options::threads.
//
// Those that cannot start at once wait in the scope's queue, but nobody steals from it. Whoever
// forks or finishes one calls launch(), which starts a thread for each that may begin.

#include <memory>
#include <mutex>
#include <taskscope/thread_factory.hpp>
#include <thread>
#include <vector>

#include "sched/stolen_batch.hpp"

namespace taskscope::detail {

class own_threads {
  struct handover;
  struct end_if_unused {
    void operator()(handover* unused) const noexcept;
  };

 public:
  /// A thread that is waiting for its subtask. It ends if this is destroyed unused.
  using ticket = std::unique_ptr<handover, end_if_unused>;

  explicit own_threads(thread_factory factory);
  ~own_threads();

  /// The thread for a fork that can start at once; else empty. It is made before the fork counts,
  /// so that if the factory throws, nothing has been forked.
  [[nodiscard]] ticket start_for(scope_node& scope, const subtask_record& record);

  /// Gives a new subtask to `thread`, or else queues it. For the owner, or a thread with a hold.
  void submit(scope_node& scope, subtask_record& record, ticket thread) noexcept;

  /// For the owner, once no subtask is left.
  void join_all() noexcept;

 private:
  struct member {
    std::thread thread;
    std::shared_ptr<handover> place;
  };

  ticket start(const scope_node& scope);
  void launch(scope_node& scope) noexcept;
  void run(handover& place) noexcept;
  void join_finished() noexcept;

  std::mutex mutex_;  // guards the rest, and makes calls of the factory one at a time
  thread_factory factory_;
  std::vector<member> members_;
};

}  // namespace taskscope::detail
