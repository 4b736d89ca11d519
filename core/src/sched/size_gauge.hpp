#pragma once

// How much CPU time makes a request large, beside the recent ones.
//
// Sizes span orders of magnitude, so it follows the mean and the variance of their logarithms. The
// bound is about the ninth decile of a log-normal spread, but at least twice and at most eight
// times the geometric mean. So alike requests are never large, and a rare huge one soon is.

#include <algorithm>
#include <chrono>
#include <cmath>

#include "os/time.hpp"

namespace taskscope::detail {

class size_gauge {
 public:
  /// Notes the time that a request has used in all.
  void add(nanoseconds used) noexcept {
    count_ = std::min(count_ + 1, memory);
    const double gap = std::log(static_cast<double>(std::max(used, least).count())) - mean_;
    mean_ += gap / count_;
    variance_ = (1 - 1 / count_) * (variance_ + gap * gap / count_);
  }

  [[nodiscard]] nanoseconds bound() const noexcept {
    if (count_ == 0) return std::chrono::milliseconds(1);
    const double spread = std::clamp(1.4 * std::sqrt(variance_), std::log(2.0), std::log(8.0));
    return nanoseconds(static_cast<nanoseconds::rep>(std::exp(mean_ + spread)));
  }

 private:
  static constexpr double memory = 256;  // requests
  static constexpr nanoseconds least{
      50'000};  // below twice this, giving way costs more than it saves

  double count_ = 0;
  double mean_ = 0;
  double variance_ = 0;
};

}  // namespace taskscope::detail
