#pragma once

// A short use of each part of the library that leans on the process around it. It does without
// doctest, so that it can run before main(), after it, and in a plugin.

#include <span>

namespace hosts {

struct feature {
  const char* name;
  bool (*works)();
};

/// Those that have no use for a thread of the library's.
std::span<const feature> plain_features();

/// Those that need the timer, a spare thread or a thread factory.
std::span<const feature> threaded_features();

/// Tries them all, and names on stderr each that gives a wrong result.
bool all_work(std::span<const feature> features);

inline bool everything_works() {
  return all_work(plain_features()) && all_work(threaded_features());
}

struct works_when_destroyed {
  bool& worked;
  ~works_when_destroyed() { worked = everything_works(); }
};

}  // namespace hosts
