#pragma once

#include <chrono>

namespace taskscope::detail {

inline double in_milliseconds(std::chrono::duration<double, std::milli> time) {
  return time.count();
}

inline double in_microseconds(std::chrono::duration<double, std::micro> time) {
  return time.count();
}

}  // namespace taskscope::detail
