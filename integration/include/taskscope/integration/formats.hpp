#pragma once

/// @file
/// Snapshots for other programs to read.

#include <string>
#include <taskscope/snapshot.hpp>
#include <vector>

namespace taskscope {

/// A JSON array with an object for each scope: `name`, `file`, `line`, `age_ms`, `time_left_ms`,
/// `cancelled`, `forked`, `running`, `finished` and `children`. What a scope lacks is null. Bytes
/// of a name that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string to_json(const std::vector<scope_info>& scopes);

/// A Graphviz digraph with a box for each scope; a cancelled one is red. Names are shown as
/// printable() gives them, and are cut after 200 bytes.
[[nodiscard]] std::string to_dot(const std::vector<scope_info>& scopes);

}  // namespace taskscope
