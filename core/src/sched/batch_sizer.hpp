#pragma once

// How much a helper takes at a time, and whether it is worth its while.
//
// Moving a subtask between cores costs both sides cache misses, whose price differs fivefold from
// one pair of cores to the next. So no threshold would do. A helper times each batch, and the body
// of one subtask in it; stealing pays when the bodies are most of the time.

#include <algorithm>
#include <cstddef>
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
  instant end;
  std::optional<nanoseconds> sample;  // one body's time; empty if that subtask did not run here
  nanoseconds lock_wait{};            // the thread's time_lost_to_locks at the end
};

class batch_sizer {
 public:
  /// `guess` stands for a subtask's length, until one has been timed.
  explicit batch_sizer(instant start, nanoseconds guess = worst_batch_cost) noexcept
      : last_(start), body_(guess) {}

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
    return batch_of(known.each, (queued + 1 - std::min(lead, queued - 1)) / 2);
  }

  void note(const batch_report& batch) noexcept {
    const nanoseconds took = batch.end - std::exchange(last_, batch.end);
    const nanoseconds lock_wait = batch.lock_wait - std::exchange(lock_wait_, batch.lock_wait);
    const auto count = static_cast<nanoseconds::rep>(batch.count);
    each_ = took / count;
    // Subtasks that are only parked or skipped are no reason to stay for long.
    body_ = batch.sample ? std::max(*batch.sample - unseen_cost, nanoseconds{}) : body_ / 2;
    // The sample may be a short one, but what no cache misses can explain went into some body.
    const nanoseconds at_work = std::max(took - lock_wait, nanoseconds{});
    const nanoseconds unexplained = at_work - worst_batch_cost - count * worst_subtask_cost;
    const nanoseconds useful = std::min(std::max(body_ * count, unexplained), at_work);
    // For each cache miss seen here there is about one more: the owner's, or in coming and going.
    const nanoseconds lost = 2 * (took - useful);
    if (!std::exchange(has_run_, true)) lag_ = lost;
    credit_ = std::min(credit_ + useful - lost, batch_time);
    next_ = batch_of(each_, 4 * batch.count);
  }

  [[nodiscard]] std::size_t next_batch_size() const noexcept { return next_; }

  [[nodiscard]] bool has_paid() const noexcept { return has_run_ && credit_.count() >= 0; }

  /// Whether a visit that spawned no TBB task, or took a larger batch, might pay.
  [[nodiscard]] bool shows_promise() const noexcept { return body_ >= 2 * unseen_cost; }

  /// Whether so few would be done sooner by an owner that is getting on with its own.
  [[nodiscard]] bool leaves_to_owner(std::size_t queued) const noexcept {
    return queued == 1 && lag_ > each_;
  }

  /// When the last batch ended.
  [[nodiscard]] instant time() const noexcept { return last_; }

  [[nodiscard]] steal_history history() const noexcept {
    return {kind_, queued_, each_, body_, lag_, std::max(credit_, nanoseconds{})};
  }

 private:
  static std::size_t batch_of(nanoseconds each, std::size_t most) noexcept {
    const auto fitting = static_cast<std::size_t>(batch_time / (each + nanoseconds{1}));
    return std::clamp(fitting, std::size_t{1}, std::min(most, largest_batch));
  }

  // Of a sample, this much is the clock itself, or is paid by the owner for each subtask moved.
  static constexpr nanoseconds unseen_cost{50};
  // What cache misses can cost at most.
  static constexpr nanoseconds worst_batch_cost{2000};
  static constexpr nanoseconds worst_subtask_cost{150};
  // Batches grow until they take this long, which keeps the start order close to the fork order.
  // A long subtask makes up for as much time lost on tiny ones.
  static constexpr nanoseconds batch_time{32'000};
  static constexpr std::size_t largest_batch = 256;  // it is taken under the owner's lock

  instant last_;
  nanoseconds lock_wait_ = time_lost_to_locks;
  const void* kind_ = nullptr;
  std::size_t queued_ = 0;
  nanoseconds body_;
  nanoseconds each_{};
  nanoseconds lag_{};
  nanoseconds credit_{};
  std::size_t next_ = 1;
  bool has_run_ = false;
};

}  // namespace taskscope::detail
