#pragma once

// How much a helper takes at a time, and whether it is worth its while.
//
// Moving a subtask between cores costs both sides cache misses, whose price differs fivefold from
// one pair of cores to the next. So no threshold would do. A helper times each batch, and the body
// of one subtask in it; stealing pays when the bodies are most of the time.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "os/spin_lock.hpp"
#include "os/time.hpp"

namespace taskscope::detail {

/// What a thief remembers from one visit to the next, of the last kind of callable that it took.
struct steal_history {
  const void* kind = nullptr;
  std::size_t queued = 0;  // how many it found
  nanoseconds each{};      // the time for one
  nanoseconds body{};      // of that, the time in its body
  nanoseconds lag{};       // the time that coming and going took
  nanoseconds credit{};    // by how much the useful time has outweighed the rest
};

/// A batch that a helper has run.
struct batch_report {
  std::size_t count;
  std::uint32_t steps;                // its thread's forks and starts meanwhile
  std::optional<nanoseconds> sample;  // empty if the timed subtask did not run here
  bool takes_locks;                   // the joiner's, or that of the C library's heap
};

class batch_sizer {
 public:
  /// Starts the clock. `step` is how long the owner's forks and starts have been taking: a guess at
  /// a subtask's length, until one has been timed.
  explicit batch_sizer(nanoseconds step = worst_batch_cost) noexcept : body_(step) {}

  /// Says that those steps were subtasks like the ones to be taken. If they were short, then what a
  /// sample shows beyond that is the thief's cache misses.
  void trust_step() noexcept {
    if (body_ < least_promising / 2) longest_sample_ = 2 * body_;
  }

  /// Lets it lose this much time before it stops paying.
  void grant(nanoseconds credit) noexcept { credit_ += credit; }

  /// Returns how many of the `queued` subtasks to take first. It carries on from `known`, if that
  /// is of the same kind.
  std::size_t begin(const void* kind, std::size_t queued, const steal_history& known) noexcept {
    kind_ = kind;
    queued_ = queued;
    if (kind != known.kind) return 1;
    grant(known.credit);
    body_ = std::min(body_, known.body);
    // Its share is less than half by what the owner gets through while it comes and goes.
    const auto lead = static_cast<std::size_t>(known.lag / (known.each + nanoseconds{1}));
    const std::size_t share = (queued + 1 - std::min(lead, queued - 1)) / 2;
    return fitting(first_batch_time, known.each, std::min(share, largest_first_batch));
  }

  void note(const batch_report& batch) noexcept {
    const instant end = now();
    const nanoseconds took = end - std::exchange(last_, end);
    const nanoseconds lock_wait = time_lost_to_locks - lock_wait_;
    lock_wait_ = time_lost_to_locks;
    const auto count = static_cast<nanoseconds::rep>(batch.count);
    each_ = took / count;
    // Subtasks that are only parked or skipped are no reason to stay for long.
    body_ = batch.sample ? std::clamp(*batch.sample - unseen_cost, nanoseconds{}, longest_sample_)
                         : body_ / 2;
    // Subtasks may differ widely, and the sample be a short one. But nested scopes take time, and
    // what no cache misses can explain went into some body.
    const nanoseconds nested = least_step * (batch.steps - count);
    const nanoseconds unexplained =
        took - lock_wait - worst_batch_cost -
        count * (batch.takes_locks ? worst_locking_cost : worst_plain_cost);
    const nanoseconds useful =
        std::min(std::max({body_ * count, nested, unexplained}), took - std::min(lock_wait, took));
    // For each cache miss seen here there is about one more: the owner's, or in coming and going.
    const nanoseconds seen = took - useful;
    const nanoseconds lost =
        seen + std::max(seen - own_cost - unseen_cost * (count - 1), nanoseconds{});
    if (batches_ == 0) lag_ = lost;
    credit_ = std::min(credit_ + useful - lost, most_credit);
    ++batches_;
    next_ = fitting(batch_time, each_, std::min(4 * batch.count, largest_batch));
  }

  [[nodiscard]] std::size_t next_batch_size() const noexcept { return next_; }

  /// Whether to take another batch. The first are too small to spread the cost of the visit, and
  /// only have to show promise.
  [[nodiscard]] bool wants_more() const noexcept {
    return has_paid() || (batches_ <= trial_batches && shows_promise());
  }

  [[nodiscard]] bool shows_promise() const noexcept { return body_ >= least_promising; }

  /// Whether so few would be done sooner by an owner that is getting on with its own.
  [[nodiscard]] bool leaves_to_owner(std::size_t queued) const noexcept {
    return queued == 1 && lag_ > each_;
  }

  [[nodiscard]] bool has_paid() const noexcept { return batches_ != 0 && credit_.count() >= 0; }

  /// When the last batch ended.
  [[nodiscard]] instant time() const noexcept { return last_; }

  [[nodiscard]] steal_history history() const noexcept {
    return {kind_, queued_, each_, body_, lag_, std::max(credit_, nanoseconds{})};
  }

 private:
  static std::size_t fitting(nanoseconds time, nanoseconds each, std::size_t most) noexcept {
    return std::clamp(static_cast<std::size_t>(time / (each + nanoseconds{1})), std::size_t{1},
                      most);
  }

  // Of a sample, this much is the clock itself, or is paid by the owner for each subtask moved.
  static constexpr nanoseconds unseen_cost{50};
  static constexpr nanoseconds own_cost{250};  // of a batch of one, without any cache miss
  static constexpr nanoseconds least_step{10};
  static constexpr nanoseconds worst_batch_cost{2000};
  static constexpr nanoseconds worst_plain_cost{150};  // for each subtask
  static constexpr nanoseconds worst_locking_cost{800};
  // A long subtask makes up for the tiny ones around it, but not for ever.
  static constexpr nanoseconds most_credit{50'000};
  static constexpr nanoseconds least_promising{100};
  static constexpr std::size_t trial_batches = 2;
  // Batches grow until they take this long, which keeps the start order close to the fork order.
  static constexpr nanoseconds batch_time{32'000};
  static constexpr std::size_t largest_batch = 256;
  static constexpr nanoseconds first_batch_time{12'000};
  static constexpr std::size_t largest_first_batch = 16;

  instant last_ = now();
  nanoseconds lock_wait_ = time_lost_to_locks;
  const void* kind_ = nullptr;
  std::size_t queued_ = 0;
  nanoseconds body_;
  nanoseconds longest_sample_ = nanoseconds::max();
  nanoseconds each_{};
  nanoseconds lag_{};
  nanoseconds credit_{};
  std::size_t batches_ = 0;
  std::size_t next_ = 1;
};

}  // namespace taskscope::detail
