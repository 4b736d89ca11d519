#pragma once

// The errors of one scope, and the failed_error that is made of them.

#include <array>
#include <concepts>
#include <cstddef>
#include <exception>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <taskscope/detail/subtask_record.hpp>
#include <taskscope/errors.hpp>
#include <vector>

#include "os/spin_lock.hpp"
#include "task/failure.hpp"

namespace taskscope::detail {

inline constexpr const char* unknown_exception = "an exception that is not a std::exception";

/// Calls `fn` for the failure's exception, or for each of those of a nested scope.
template <std::invocable<const std::exception_ptr&> F>
void for_each_error(const failure& thrown, F fn) {
  if (thrown.nested == nullptr) return fn(thrown.error.nested_ptr());
  for (const std::exception_ptr& error : thrown.nested->errors()) fn(error);
}

class failure_log {
 public:
  // These three are for any of the scope's lanes.

  /// Returns false if it could only count the failure, for lack of room.
  [[nodiscard]] bool add(const failure& thrown) noexcept;

  /// The first exception from a hook becomes the cause, whatever else happens.
  void blame_hook(const failure& thrown) noexcept;

  /// What get() throws for this verdict, which `make` is asked for once.
  template <std::invocable Make>
  std::exception_ptr explanation(verdict state, Make make) {
    const std::lock_guard guard(lock_);
    std::exception_ptr& made = explanations_[static_cast<std::size_t>(state) -
                                             static_cast<std::size_t>(verdict::cancelled)];
    if (!made) made = make();
    return made;
  }

  // The rest is for the owner, once no subtask is running.

  [[nodiscard]] bool hook_failed() const noexcept { return from_hook_.has_value(); }

  /// The failed_error, which must be thrown. Its cause is a hook's exception, else `from_result`.
  /// Errors that it has no room for are added to `left_out`.
  [[nodiscard]] failed_error make_error(const std::string& scope,
                                        const std::exception_ptr& from_result,
                                        std::vector<std::exception_ptr>& left_out);

  /// The failures, unless they have been thrown or taken before.
  [[nodiscard]] std::span<const failure> take_unthrown() noexcept;

  void clear() noexcept;

 private:
  [[nodiscard]] const failure* find(const std::exception_ptr& error) const noexcept;

  spin_lock lock_;
  bool overflowed_ = false;
  bool thrown_ = false;
  std::vector<failure> kept_;
  std::size_t count_ = 0;  // with those of nested scopes, and those not kept
  std::optional<failure> from_hook_;
  std::array<std::exception_ptr, 3> explanations_;
};

}  // namespace taskscope::detail
