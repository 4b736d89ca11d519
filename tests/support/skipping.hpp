#pragma once

#include <doctest/doctest.h>

#include <array>
#include <cstddef>

namespace support {

inline constexpr int most_threads_needed = 5;

/// Has a test reported as skipped unless --threads gives it so many, from 2 up.
inline doctest::test_suite needs_threads(int count) {
  static constexpr std::array suites{"needs 2 threads", "needs 3 threads", "needs 4 threads",
                                     "needs 5 threads"};
  return suites.at(static_cast<std::size_t>(count - 2));
}

}  // namespace support
