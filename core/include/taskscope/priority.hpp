#pragma once

/// @file
/// How urgent a request is.

#include <cstdint>

namespace taskscope {

/// A service gives its cores to the higher priority first. The lower still get a small share.
enum class priority : std::uint8_t {
  low,     ///< Background work.
  normal,  ///< The default.
  high,    ///< What should not wait for anything else.
};

}  // namespace taskscope
