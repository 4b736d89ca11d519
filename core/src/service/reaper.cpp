#include "service/reaper.hpp"

#include <chrono>
#include <utility>

#include "os/thread_pool.hpp"
#include "tbb/arenas.hpp"

namespace taskscope::detail {

void reaper::add(intrusive_list<request>& doomed) noexcept {
  if (doomed.empty()) return;
  std::unique_lock lock(mutex_);
  if (waiting_.empty()) check_later();
  while (request* const next = doomed.pop_front()) waiting_.push_back(*next);
  if (working_ == 0) add_thread(lock);
}

void reaper::stop() noexcept {
  spin_until([this] { return threads_.load() == 0; });
  alarm_.cancel();
}

void reaper::add_thread(std::unique_lock<std::mutex>& lock) noexcept {
  const auto run = [](void* argument) noexcept {
    auto& self = *static_cast<reaper*>(argument);
    {
      const tbb_visit visit;
      self.work(true);
    }
    self.threads_.fetch_sub(1);
  };
  ++working_;
  threads_.fetch_add(1);
  lock.unlock();
  if (start_on_pool(run, this)) return;
  lock.lock();
  --working_;
  lock.unlock();
  service_.ask_for_reaping();
  threads_.fetch_sub(1);
}

void reaper::work(bool is_own_thread) noexcept {
  std::unique_lock lock(mutex_);
  while (request* const next = waiting_.pop_front()) {
    has_progressed_ = true;
    lock.unlock();
    next->shared_from_this()->end_unrun();
    service_.note_reaped();
    lock.lock();
  }
  if (is_own_thread) --working_;
}

void reaper::check_later() noexcept {
  const auto ring = [](void* self) noexcept { static_cast<reaper*>(self)->check_progress(); };
  alarm_.try_set(now() + std::chrono::milliseconds(2), ring, this);
}

void reaper::check_progress() noexcept {
  constexpr std::size_t most_threads = 64;
  std::unique_lock lock(mutex_);
  if (waiting_.empty()) return;
  check_later();
  if (!std::exchange(has_progressed_, false) && working_ < most_threads) add_thread(lock);
}

}  // namespace taskscope::detail
