#pragma once

#include <stdexcept>
#include <string>

/// The examples check what they show, in every build type.
inline void expect(bool holds, const std::string& promise) {
  if (!holds) throw std::logic_error("this should hold, and does not: " + promise);
}
