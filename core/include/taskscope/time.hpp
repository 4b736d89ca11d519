#pragma once

/// @file
/// Parameter types that accept any chrono type, and saturate where chrono would overflow.

#include <chrono>
#include <type_traits>

namespace taskscope {

/// Any std::chrono::duration. One too large for nanoseconds means "for ever".
class any_duration {
 public:
  /// Converts, rounding up. Not-a-number counts as zero.
  template <class Rep, class Period>
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr any_duration(std::chrono::duration<Rep, Period> duration) noexcept {
    using std::chrono::nanoseconds;
    constexpr double limit = 9e18;
    const std::chrono::duration<double, std::nano> rough = duration;
    if (rough.count() >= limit) {
      value_ = nanoseconds::max();
    } else if (rough.count() <= -limit) {
      value_ = nanoseconds::min();
    } else if constexpr (std::is_convertible_v<decltype(duration), nanoseconds>) {
      value_ = duration;
    } else if (rough.count() < limit) {
      value_ = std::chrono::ceil<nanoseconds>(rough);
    }
  }

  /// A number without a unit is a compile error that says so.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  // NOLINTNEXTLINE(google-explicit-constructor)
  any_duration(Number /*count*/) {
    static_assert(!std::is_arithmetic_v<Number>, "taskscope: a duration needs a unit, as in 50ms");
  }

  /// The duration; nanoseconds::max() for "for ever".
  [[nodiscard]] constexpr std::chrono::nanoseconds value() const noexcept { return value_; }

 private:
  std::chrono::nanoseconds value_{};
};

/// Any time point of std::chrono::steady_clock. One too far ahead means "never".
class any_time_point {
 public:
  /// Converts as any_duration does.
  template <class Clock, class Duration>
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr any_time_point(std::chrono::time_point<Clock, Duration> time)
      : value_(any_duration(time.time_since_epoch()).value()) {
    static_assert(std::is_same_v<Clock, std::chrono::steady_clock>,
                  "taskscope: a deadline must be a time of std::chrono::steady_clock");
  }

  /// The time point that lies `delay` from now, or "never" if that is out of range.
  [[nodiscard]] static any_time_point from_now(any_duration delay) noexcept;

  /// The time point; time_point::max() for "never".
  [[nodiscard]] constexpr std::chrono::steady_clock::time_point value() const noexcept {
    return value_;
  }

 private:
  std::chrono::steady_clock::time_point value_;
};

}  // namespace taskscope
