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

#include "platform/clock.hpp"

namespace taskscope::detail {

class pace {
 public:
  /// Starts the clock. `body` is a guess at a subtask's length, until one has been timed.
  explicit pace(nanoseconds body = worst_batch_cost) noexcept : body_(body) {}

  /// A batch of `count` has ended. `sample` is empty if its timed subtask did not run here.
  void note(std::size_t count, std::optional<nanoseconds> sample) noexcept {
    const instant end = now();
    const nanoseconds took = end - std::exchange(last_, end);
    const auto subtasks = static_cast<nanoseconds::rep>(count);
    const nanoseconds each = took / subtasks;
    if (sample) body_ = std::max(*sample - unseen_cost, nanoseconds{});
    // Time that no cache misses can explain went into some body, whatever the sample says.
    const nanoseconds useful = std::min(
        std::max(body_ * subtasks, took - worst_batch_cost - worst_subtask_cost * subtasks), took);
    useful_ += useful;
    // A long subtask makes up for the tiny ones around it, but not for ever.
    credit_ = std::min(credit_ + useful - (took - useful) * 3 / 2, most_credit);
    // The first batches are too small to spread the cost of the visit. They only have to show
    // promise.
    if (++batches_ <= trial_batches && body_ >= least_promising)
      credit_ = std::max(credit_, nanoseconds{});
    next_ = std::clamp(static_cast<std::size_t>(batch_time / (each + nanoseconds{1})),
                       std::size_t{1}, std::min(4 * count, largest_batch));
  }

  [[nodiscard]] std::size_t next_batch() const noexcept { return next_; }

  /// Whether to take another batch.
  [[nodiscard]] bool pays() const noexcept { return credit_.count() >= 0; }

  /// Whether it has been at work for so long that other tasks of the arena deserve a turn. It is
  /// asked between batches: like any TBB worker, a guest first finishes what it has queued itself.
  [[nodiscard]] bool is_overdue() const noexcept { return last_ - start_ >= time_slice; }

  /// Whether all of it was worth doing, counting from construction until now. The visit's own cost
  /// falls mostly on the guest, so half is enough.
  [[nodiscard]] bool has_paid() const noexcept { return pays() && 2 * useful_ >= now() - start_; }

 private:
  // Of a sample, this much is the clock itself, or is paid by the owner for each subtask moved.
  static constexpr nanoseconds unseen_cost{50};
  static constexpr nanoseconds worst_batch_cost{2000};
  static constexpr nanoseconds worst_subtask_cost{400};
  static constexpr nanoseconds most_credit{100'000};
  static constexpr nanoseconds least_promising{100};
  static constexpr std::size_t trial_batches = 2;
  // Batches grow until they take this long, which keeps the start order close to the fork order.
  static constexpr nanoseconds batch_time{32'000};
  static constexpr nanoseconds time_slice{100'000};
  static constexpr std::size_t largest_batch = 256;

  instant start_ = now();
  instant last_ = start_;
  nanoseconds body_;
  nanoseconds useful_{};
  nanoseconds credit_{};  // not negative while the bodies are three fifths of the time
  std::size_t batches_ = 0;
  std::size_t next_ = 1;
};

}  // namespace taskscope::detail
