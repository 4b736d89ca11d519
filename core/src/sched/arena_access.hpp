#pragma once

// A scope's way into options::arena.
//
// oneTBB has one way in, task_arena::execute(), which waits for a free slot and cannot be
// interrupted. So an owner that is not inside already never enters. A pool thread, the *agent*,
// goes in its place whenever the joiner has work there. If the arena is full, it is the agent that
// waits, and the scope may end without it.
//
// That is safe only with a reference that keeps the arena alive, and only a thread inside can make
// one. The scope shares another scope's, or sends the agent for it as it opens. If it has none yet
// as it closes, it must wait after all. A task in the arena's queue would not do: oneTBB frees an
// arena whose workers' slots are all taken by other threads, whatever is queued.

#include <oneapi/tbb/task_arena.h>

#include <memory>

#include "tree/scope_node.hpp"
#include "tree/wake_signal.hpp"

namespace taskscope::detail {

class arena_access {
 public:
  /// What the agent does inside, with a hold on the scope.
  using agent_job = void (*)(scope_node& scope, thread_state& self) noexcept;

  arena_access(tbb::task_arena& arena, agent_job job);
  arena_access(const arena_access&) = delete;
  ~arena_access();

  /// Tries to get the reference, once the scope is linked. With it, the user's object may go.
  void connect(scope_node& scope);

  /// Null while there is no reference.
  [[nodiscard]] tbb::task_arena* arena() const noexcept;

  /// Whether the calling thread is known to be in the arena.
  [[nodiscard]] bool is_caller_inside() const noexcept;

  /// For the owner. It does nothing if the agent is out. The agent raises the scope's signal when
  /// it is back.
  void send_agent() noexcept;

  /// For the agent, as the scope's signal is for its joiner.
  [[nodiscard]] wake_signal& agent_signal() const noexcept;

 private:
  struct shared;

  void wait_for_agent() const noexcept;

  std::shared_ptr<shared> shared_;
};

}  // namespace taskscope::detail
