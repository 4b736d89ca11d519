#pragma once

// The errors of one scope, and the failed_error that is made of them.

#include <array>
#include <cstddef>
#include <exception>
#include <optional>
#include <taskscope/detail/subtask_record.hpp>
#include <taskscope/errors.hpp>
#include <vector>

#include "model/failure.hpp"
#include "platform/spin_lock.hpp"

namespace taskscope::detail {

struct scope_node;

class failure_log {
 public:
  /// For any of the scope's lanes. An error that there is no room for goes to the observers.
  void add(scope_node& scope, const failure& thrown) noexcept;

  /// As add(), for a hook's exception. The first becomes the cause, whatever else happens.
  void add_from_hook(scope_node& scope, const failure& thrown) noexcept;

  /// The state_error that get() throws for this verdict. Null if memory has run out.
  std::exception_ptr explanation(scope_node& scope, verdict state) noexcept;

  // The rest is for the owner, once no subtask is running.

  [[nodiscard]] bool hook_failed() const noexcept { return from_hook_.has_value(); }

  /// The failed_error, which must be thrown. Its cause is a hook's exception, else `from_result`.
  [[nodiscard]] failed_error make_error(const scope_node& scope,
                                        const std::exception_ptr& from_result);

  /// Passes the errors to the observers, unless they have been thrown.
  void report_unthrown(const scope_node& scope) noexcept;

  void clear() noexcept;

 private:
  [[nodiscard]] const failure* find(const std::exception_ptr& error) const noexcept;

  spin_lock lock_;
  std::vector<failure> kept_;
  std::size_t count_ = 0;  // with those of nested scopes, and those not kept
  bool overflowed_ = false;
  bool thrown_ = false;
  std::optional<failure> from_hook_;
  std::array<std::exception_ptr, 3> explanations_;
};

}  // namespace taskscope::detail
