#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <taskscope/parts/hedge_pacer.hpp>
#include <taskscope/this_task.hpp>

namespace taskscope::parts {

struct hedge_pacer::state {
  explicit state(any_duration between) : delay(between) {}

  any_duration delay;
  std::chrono::steady_clock::time_point due;
  std::mutex mutex;
  std::condition_variable_any changed;
  std::size_t early_starts = 1;  // the first attempt, and one for each failure
};

hedge_pacer::hedge_pacer(any_duration delay, std::size_t attempts)
    : state_(std::make_unique<state>(delay)) {
  if (attempts == 0) throw std::invalid_argument("ts::hedge was given 0 attempts. Give 1 or more.");
}

hedge_pacer::~hedge_pacer() = default;

void hedge_pacer::await_turn() {
  std::unique_lock lock(state_->mutex);
  const auto may_start_early = [&] { return state_->early_starts != 0; };
  if (!may_start_early()) {
    blocking([&] {
      state_->changed.wait_until(lock, this_task::stop_token(), state_->due, may_start_early);
    });
  }
  if (may_start_early()) --state_->early_starts;
  state_->due = any_time_point::from_now(state_->delay).value();
  lock.unlock();
  this_task::throw_if_cancelled();
}

void hedge_pacer::attempt_failed() {
  const std::lock_guard lock(state_->mutex);
  ++state_->early_starts;
  state_->changed.notify_one();
}

}  // namespace taskscope::parts
