#pragma once

// A stop token that exists only once someone has asked for it.
//
// Stopping runs users' callbacks, which must not happen under a lock, and cancelling must not
// allocate. So the slot holds a ready-made request. A canceller takes it under the lock, and
// carries it out after letting go, when the slot itself may be gone.

#include <atomic>
#include <memory>
#include <stop_token>
#include <utility>

#include "os/intrusive_list.hpp"

namespace taskscope::detail {

struct stop_request : list_member<stop_request> {
  explicit stop_request(std::stop_source target) noexcept : source(std::move(target)) {}
  std::stop_source source;
};

/// Guarded by the lock of the thread that it belongs to.
class stop_slot {
 public:
  /// Needs no lock.
  [[nodiscard]] bool is_used() const noexcept { return used_.load(std::memory_order_relaxed); }

  std::stop_token token(bool cancelled) {
    if (!is_used()) {
      const std::stop_source made;
      request_ = std::make_unique<stop_request>(made);
      source_ = made;
      used_.store(true, std::memory_order_relaxed);
      if (cancelled) source_.request_stop();  // it has no callback yet
    }
    return source_.get_token();
  }

  /// Null if there is no token, or the request has been taken.
  std::unique_ptr<stop_request> take_request() noexcept { return std::move(request_); }

  [[nodiscard]] std::stop_source source() const noexcept { return source_; }

  void clear() noexcept {
    request_.reset();
    source_ = std::stop_source(std::nostopstate);
    used_.store(false, std::memory_order_relaxed);
  }

  /// Whether the token has the timer watch the TBB groups that its task follows.
  bool watches_hosts = false;

 private:
  std::atomic<bool> used_{false};
  std::stop_source source_{std::nostopstate};
  std::unique_ptr<stop_request> request_;
};

}  // namespace taskscope::detail
