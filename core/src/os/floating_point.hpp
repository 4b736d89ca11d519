#pragma once

#include <cfenv>
#include <cstdint>
#include <cstring>

namespace taskscope::detail {

/// A thread's floating-point settings, such as rounding and flushing to zero.
class floating_point_mode {
 public:
#ifdef __x86_64__
  // std::fegetenv() would cost more than all the rest of a scope.
  [[nodiscard]] static floating_point_mode current() noexcept {
    constexpr std::uint32_t status_bits = 0x3f;
    floating_point_mode mode;
    asm volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mode.sse_), "=m"(mode.x87_));
    mode.sse_ &= ~status_bits;
    return mode;
  }

  void apply() const noexcept { asm volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(sse_), "m"(x87_)); }

  bool operator==(const floating_point_mode&) const = default;

 private:
  std::uint32_t sse_ = 0;
  std::uint16_t x87_ = 0;
#else
  [[nodiscard]] static floating_point_mode current() noexcept {
    floating_point_mode mode;
    std::fegetenv(&mode.environment_);
    return mode;
  }

  void apply() const noexcept { std::fesetenv(&environment_); }

  bool operator==(const floating_point_mode& other) const noexcept {
    return std::memcmp(&environment_, &other.environment_, sizeof environment_) == 0;
  }

 private:
  std::fenv_t environment_{};
#endif
};

}  // namespace taskscope::detail
