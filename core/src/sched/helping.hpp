#pragma once

// Looking for work in a scope and its descendants, for its joiner or that one's agent.

#include "sched/stolen_batch.hpp"
#include "tbb/bridge.hpp"
#include "tree/scope_node.hpp"

namespace taskscope::detail {

/// What there is to do in one arena.
struct prospects {
  bool has_subtask = false;
  bridge::tag algorithm = 0;  // a running subtask that may have TBB tasks to share
  bool may_get_algorithm =
      false;  // some subtask is at work, and nothing would tell if it began one
};

struct search_plan {
  const void* domain;                   // where the searcher can run subtasks; may be null
  bool has_slot;                        // in that arena, and so can help with TBB algorithms there
  const void* agents_domain = nullptr;  // where an agent could; may be null
  bool assumes_algorithms = false;      // if oneTBB does not tell of them
};

struct findings {
  stolen_batch work;  // if there is any, the rest is incomplete
  prospects own;
  prospects agents;
};

/// Takes a subtask, or else asks every steal point in those arenas for notice.
[[nodiscard]] findings search_below(scope_node& scope, const search_plan& plan) noexcept;

/// What the agent of a scope with options::arena does in there.
void work_as_agent(scope_node& scope, thread_state& self) noexcept;

}  // namespace taskscope::detail
