#pragma once

#include <chrono>

namespace taskscope::detail {

using instant = std::chrono::steady_clock::time_point;
using std::chrono::nanoseconds;

inline constexpr instant never = instant::max();

inline instant now() noexcept { return std::chrono::steady_clock::now(); }

/// `time + delay`, held within the range of an instant.
inline instant saturating_add(instant time, nanoseconds delay) noexcept {
  nanoseconds::rep sum = 0;
  if (__builtin_add_overflow(time.time_since_epoch().count(), delay.count(), &sum)) {
    return delay.count() > 0 ? never : instant::min();
  }
  return instant(nanoseconds(sum));
}

}  // namespace taskscope::detail
