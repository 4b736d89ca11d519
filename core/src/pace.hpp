#pragma once

// How much a guest takes at a time, and whether it is worth its while.
//
// Moving a subtask between cores costs both sides cache misses, whose price differs fivefold from
// one pair of cores to the next. So no threshold would do. A guest times each batch, and the body
// of one subtask in it; stealing pays when the bodies are most of the time.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "clock.hpp"

namespace taskscope::detail {

class pace {
 public:
  /// Starts the clock. `body` is a guess at a subtask's length, until one has been timed.
  explicit pace(nanoseconds body = surely_worth_it) noexcept : body_(body) {}

  /// A batch of `count` has ended. `sample` is empty if its timed subtask did not run here.
  void note(std::size_t count, std::optional<nanoseconds> sample) noexcept {
    const instant end = now();
    const nanoseconds took = end - std::exchange(last_, end);
    const auto subtasks = static_cast<nanoseconds::rep>(count);
    const nanoseconds each = took / subtasks;
    body_ = sample.value_or(body_);
    // Beyond some length it no longer matters which subtask the time went into.
    const nanoseconds useful = each >= surely_worth_it ? took : std::min(body_ * subtasks, took);
    useful_ += useful;
    // A small batch cannot spread the cost of the visit, so it only has to show promise.
    pays_ = 5 * useful >= 3 * took ||
            (++batches_ < telling_batch && count < telling_batch && body_ >= least_promising);
    next_ = std::clamp(static_cast<std::size_t>(batch_time / (each + nanoseconds{1})),
                       std::size_t{1}, std::min(4 * count, largest_batch));
  }

  [[nodiscard]] std::size_t next_batch() const noexcept { return next_; }

  /// Whether to take another batch.
  [[nodiscard]] bool pays() const noexcept { return pays_; }

  /// Whether all of it was worth doing, counting from construction until now. The visit's own cost
  /// falls mostly on the guest, so half is enough.
  [[nodiscard]] bool has_paid() const noexcept { return pays_ && 2 * useful_ >= now() - start_; }

 private:
  static constexpr nanoseconds surely_worth_it{4000};
  static constexpr nanoseconds least_promising{120};
  static constexpr std::size_t telling_batch = 16;
  // Batches grow until they take this long, which keeps the start order close to the fork order.
  static constexpr nanoseconds batch_time{16'000};
  static constexpr std::size_t largest_batch = 256;

  instant start_ = now();
  instant last_ = start_;
  nanoseconds body_;
  nanoseconds useful_{};
  std::size_t batches_ = 0;  // that did not pay
  std::size_t next_ = 1;
  bool pays_ = true;
};

}  // namespace taskscope::detail
