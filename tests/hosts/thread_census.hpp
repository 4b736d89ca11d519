#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace hosts {

/// How many of this process's threads have a name that starts with `prefix`.
inline int count_threads(std::string_view prefix = "") {
  int count = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    if (std::ifstream(thread.path() / "comm") >> name && name.starts_with(prefix)) ++count;
  }
  return count;
}

inline int count_library_threads() { return count_threads("taskscope-"); }

}  // namespace hosts
