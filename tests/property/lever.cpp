#include "lever.hpp"

#include <utility>

namespace property {

void lever::connect(std::function<void()> cancel) {
  const std::lock_guard lock(mutex_);
  cancel_ = std::move(cancel);
  if (pulls) cancel_();
}

void lever::disconnect() {
  const std::lock_guard lock(mutex_);
  cancel_ = nullptr;
}

void lever::pull() {
  excuses.add();
  const std::lock_guard lock(mutex_);
  pulls.add();
  if (cancel_) cancel_();
}

bool lever::is_excused() const { return excuses || (outer != nullptr && outer->is_excused()); }

void remote_hand::pull_soon(lever& target) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(&target);
  changed_.notify_all();
}

void remote_hand::wait_until_idle() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return waiting_.empty(); });
}

void remote_hand::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
    lever& target = *waiting_.front();
    lock.unlock();
    target.pull();
    lock.lock();
    waiting_.erase(waiting_.begin());
    changed_.notify_all();
  }
}

}  // namespace property
