#pragma once

#include <concepts>
#include <utility>

namespace taskscope::detail {

/// Calls a function at the end of the block, however that is left.
template <std::invocable F>
class finally {
 public:
  explicit finally(F fn) noexcept : fn_(std::move(fn)) {}
  finally(const finally&) = delete;
  finally& operator=(const finally&) = delete;
  [[gnu::always_inline]] ~finally() { fn_(); }

 private:
  F fn_;
};

}  // namespace taskscope::detail
