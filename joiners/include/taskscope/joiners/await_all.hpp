#pragma once

/// @file
/// The joiners that leave values in their handles, so that subtasks may be of mixed types.

#include <exception>
#include <taskscope/joiner.hpp>
#include <taskscope/outcome.hpp>
#include <taskscope/parts/first_error.hpp>

namespace taskscope {

/// The default: cancels the rest at the first failure, and fails with it.
class await_all_successful {
 public:
  static constexpr bool concurrent = true;  ///< It takes no lock.

  /// Cancels at a failure.
  bool on_complete(const outcome<void>& ended) noexcept { return error_.note(ended); }

  /// Rethrows the first failure.
  void result() const { error_.rethrow_if_any(); }

  /// The first failure, if there was one.
  [[nodiscard]] const std::exception_ptr& known_failure() const noexcept { return error_.get(); }

 private:
  parts::first_error error_;
};

/// Waits for every subtask, and never fails. Ask the handles how each one ended.
class await_all {
 public:
  static constexpr bool concurrent = true;  ///< It takes no lock.

  /// Never cancels.
  static bool on_complete(const outcome<void>& /*ended*/) noexcept { return false; }

  /// Nothing.
  static void result() noexcept {}
};

/// Waits for every subtask, and then fails if one did.
class await_all_or_throw {
 public:
  static constexpr bool concurrent = true;  ///< It takes no lock.

  /// Never cancels.
  bool on_complete(const outcome<void>& ended) noexcept {
    error_.note(ended);
    return false;
  }

  /// Rethrows the first failure.
  void result() const { error_.rethrow_if_any(); }

  /// The first failure, if there was one.
  [[nodiscard]] const std::exception_ptr& known_failure() const noexcept { return error_.get(); }

 private:
  parts::first_error error_;
};

/// @cond
template <>
inline constexpr bool ignores_success<await_all_successful> = true;
template <>
inline constexpr bool ignores_success<await_all> = true;
template <>
inline constexpr bool ignores_success<await_all_or_throw> = true;
/// @endcond

}  // namespace taskscope
