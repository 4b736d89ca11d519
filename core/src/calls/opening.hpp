#pragma once

#include <taskscope/options.hpp>

#include "model/scope_node.hpp"

namespace taskscope::detail {

/// A region or a sleeper, open for as long as this object lives.
struct temporary_node {
  /// `settings` may be null.
  temporary_node(lane_kind kind, options* settings, call_site site);
  temporary_node(const temporary_node&) = delete;
  ~temporary_node();

  scope_node& node;
};

}  // namespace taskscope::detail
