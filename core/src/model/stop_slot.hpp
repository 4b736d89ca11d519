#pragma once

// A stop token that exists only once someone has asked for it.
//
// Stopping runs users' callbacks, which must not happen under a lock, and cancelling must not
// allocate. So the slot holds a ready-made trigger. A canceller takes it under the lock, and pulls
// it after letting go, when the slot itself may be gone.

#include <atomic>
#include <memory>
#include <stop_token>
#include <utility>

namespace taskscope::detail {

struct stop_trigger {
  std::stop_source source;
  stop_trigger* next = nullptr;
};

/// The triggers that one cancellation has taken. They are pulled when this is destroyed.
class stop_triggers {
 public:
  stop_triggers() = default;
  stop_triggers(const stop_triggers&) = delete;
  stop_triggers& operator=(const stop_triggers&) = delete;

  ~stop_triggers() {
    while (first_ != nullptr) {
      const std::unique_ptr<stop_trigger> pulled(std::exchange(first_, first_->next));
      pulled->source.request_stop();
    }
  }

  void add(std::unique_ptr<stop_trigger> trigger) noexcept {
    if (trigger == nullptr) return;
    trigger->next = first_;
    first_ = trigger.release();
  }

 private:
  stop_trigger* first_ = nullptr;
};

/// Guarded by the lock of the thread whose lane holds it.
class stop_slot {
 public:
  /// Needs no lock.
  [[nodiscard]] bool is_used() const noexcept { return used_.load(std::memory_order_relaxed); }

  std::stop_token token(bool cancelled) {
    if (!is_used()) {
      trigger_ = std::make_unique<stop_trigger>();
      source_ = trigger_->source;
      used_.store(true, std::memory_order_relaxed);
      if (cancelled) source_.request_stop();  // it has no callback yet
    }
    return source_.get_token();
  }

  std::unique_ptr<stop_trigger> take_trigger() noexcept { return std::move(trigger_); }

  [[nodiscard]] std::stop_source source() const noexcept { return source_; }

  void clear() noexcept {
    trigger_.reset();
    source_ = std::stop_source(std::nostopstate);
    used_.store(false, std::memory_order_relaxed);
  }

 private:
  std::atomic<bool> used_{false};
  std::stop_source source_{std::nostopstate};
  std::unique_ptr<stop_trigger> trigger_;
};

}  // namespace taskscope::detail
