#pragma once

/// @file
/// The tree of open scopes, for finding a stuck or slow request.

#include <chrono>
#include <cstddef>
#include <optional>
#include <source_location>
#include <string>
#include <taskscope/errors.hpp>
#include <vector>

namespace taskscope {

/// One open scope, within() call or request. The counts are approximate while work runs.
struct scope_info {
  std::string name;               ///< From options, else the one-line form, else empty.
  std::source_location location;  ///< Where it was opened; empty for all() and any().
  /// To within a few milliseconds. A deeply nested scope without options may show an outer one's.
  std::chrono::steady_clock::duration age{};
  /// Until its own or inherited deadline; negative once that has passed.
  std::optional<std::chrono::steady_clock::duration> time_left;
  std::optional<cancel_reason> cancelled;  ///< Where its cancellation began.
  std::size_t forked = 0;                  ///< Subtasks forked so far.
  std::size_t running = 0;                 ///< Subtasks begun and unfinished.
  std::size_t finished = 0;                ///< Subtasks that have ended, in whatever state.
  /// The scope that its owner opened next, and the first that each of its subtasks opened.
  std::vector<scope_info> children;
  bool queued = false;  ///< It is a request that a service has accepted, and not begun.
};

/// The deepest level of a snapshot, so that code which recurses over one has stack enough. Scopes
/// that are nested deeper are listed side by side on this level.
inline constexpr std::size_t max_snapshot_depth = 1024;

/// The open root scopes, each with its descendants. For any thread, at any time. It holds up one
/// thread at a time, briefly, so a scope that opens or closes meanwhile may be left out.
[[nodiscard]] std::vector<scope_info> snapshot();

/// One indented line for each scope. Control characters and invalid UTF-8 in names are escaped.
[[nodiscard]] std::string to_text(const std::vector<scope_info>& scopes);

}  // namespace taskscope
