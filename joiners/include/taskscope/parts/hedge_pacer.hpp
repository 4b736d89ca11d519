#pragma once

#include <cstddef>
#include <memory>
#include <taskscope/time.hpp>

namespace taskscope::parts {

/// Says when a hedged call's next attempt is due: after the delay, or as soon as one has failed.
class hedge_pacer {
 public:
  /// @throws std::invalid_argument if there are no attempts.
  hedge_pacer(any_duration delay, std::size_t attempts);
  hedge_pacer(const hedge_pacer&) = delete;
  hedge_pacer& operator=(const hedge_pacer&) = delete;
  ~hedge_pacer();

  /// Waits until the next attempt is due, or throws cancelled_error.
  /// The first attempt is due at once. One task calls it at a time.
  void await_turn();

  void attempt_failed();

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace taskscope::parts
