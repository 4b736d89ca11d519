#pragma once

// Who runs stop callbacks.
//
// A callback may take a lock, or be slow. So one who calls cancel() runs them, as with any
// std::stop_source, but a thread that merely notices a deadline does not: it may hold that lock, or
// be the timer. It leaves them to pool threads, of which one more starts whenever all are inside a
// callback. So no callback waits for another, not even those of one cancel(): if that takes long,
// the pool takes over the rest, since the lock's holder may be waiting for one of those tokens.

#include <memory>

#include "os/intrusive_list.hpp"
#include "os/spin_lock.hpp"
#include "task/stop_slot.hpp"

namespace taskscope::detail {

/// The tokens that one cancellation has to stop. One of the last two calls must be made.
class stop_batch {
 public:
  void add(stop_slot& slot) noexcept {
    if (auto request = slot.take_request()) requests_.push_back(*request.release());
  }

  void stop_here() noexcept;
  void stop_in_background() noexcept;

 private:
  std::unique_ptr<stop_request> pop() noexcept;
  void copy_to_background() noexcept;

  spin_lock lock_;  // guards the list against the timer
  intrusive_list<stop_request> requests_;
};

}  // namespace taskscope::detail
