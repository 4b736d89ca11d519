#pragma once

#include <cstddef>

#include "lane.hpp"

namespace taskscope::detail {

/// Runs subtasks from the queue of one of this thread's lanes, until it is empty or `most` have
/// had their turn. They run under the scope's context and the lane's isolation tag.
void drain(lane& here, std::size_t most) noexcept;

}  // namespace taskscope::detail
