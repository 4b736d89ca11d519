#pragma once

// The clock that deadlines are compared with.

#include "os/time.hpp"

namespace taskscope::detail {

/// While `time` is far off it reads only the coarse clock. Should that stall for longer than
/// os::coarse_lag(), the answer is late, and the timer makes up for it.
bool has_passed(instant time) noexcept;

}  // namespace taskscope::detail
