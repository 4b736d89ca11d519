#pragma once

#include <oneapi/tbb/task_arena.h>

#include <memory>
#include <optional>

#include "sched/arena_access.hpp"
#include "sched/hook_turn.hpp"
#include "sched/own_threads.hpp"
#include "sched/spare_demand.hpp"
#include "tree/scope_node.hpp"
#include "tree/steal_point.hpp"

namespace taskscope::detail {

/// The parts that a plain nested scope does without. The node points at those that it uses.
struct scope_extras {
  explicit scope_extras(scope_node& node) noexcept
      : spares(node), hook_source(node, node, audience::hooks) {}

  // For a scope that cannot share its opener's steal point. Only a root uses `spares`.
  alignas(cache_line) lineage own_lineage;
  alignas(cache_line) steal_point own_offers;
  alignas(cache_line) spare_demand spares;

  // For a joiner whose hooks run one at a time.
  alignas(cache_line) hook_turn turn;
  alignas(cache_line) cancel_source hook_source;

  // For options and observers.
  scope_details details;
  scope_rules rules;
  std::optional<own_threads> threads;
  std::optional<arena_access> arena;
  std::optional<tbb::task_arena> home_arena;
};

inline scope_extras& extras_of(scope_node& node) {
  if (rarely(node.extras == nullptr)) node.extras = std::make_shared<scope_extras>(node);
  return *node.extras;
}

}  // namespace taskscope::detail
