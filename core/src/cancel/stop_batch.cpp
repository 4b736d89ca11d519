#include "cancel/stop_batch.hpp"

#include <chrono>
#include <mutex>
#include <new>

#include "os/alarm.hpp"
#include "os/process_wide.hpp"
#include "os/thread_pool.hpp"
#include "tbb/arenas.hpp"

namespace taskscope::detail {
namespace {

class background_stops {
 public:
  void add(intrusive_list<stop_request>& requests) noexcept {
    std::unique_lock lock(mutex_);
    while (stop_request* const next = requests.pop_front()) waiting_.push_back(*next);
    if (find_a_thread(lock)) return;
    ++free_threads_;  // with no thread to be had, it is better here than never
    work(lock);
  }

 private:
  // Returns whether some thread will take the next request, without waiting for a callback.
  bool find_a_thread(std::unique_lock<std::mutex>& lock) noexcept {
    if (waiting_.empty() || free_threads_ != 0) return true;
    ++free_threads_;
    lock.unlock();
    const bool started = start_on_pool(run, this);
    lock.lock();
    if (!started) --free_threads_;
    return started;
  }

  static void run(void* argument) noexcept {
    auto& self = *static_cast<background_stops*>(argument);
    std::unique_lock lock(self.mutex_);
    self.work(lock);
  }

  void work(std::unique_lock<std::mutex>& lock) noexcept {
    while (const std::unique_ptr<stop_request> next{waiting_.pop_front()}) {
      --free_threads_;
      find_a_thread(lock);
      lock.unlock();
      {
        const tbb_visit visit;
        next->source.request_stop();
      }
      lock.lock();
      ++free_threads_;
    }
    --free_threads_;
  }

  std::mutex mutex_;
  intrusive_list<stop_request> waiting_;
  unsigned free_threads_ = 0;  // at work here or about to be, and not inside a callback
};

}  // namespace

void stop_batch::stop_here() noexcept {
  constexpr std::chrono::milliseconds longest_delay{1};
  alarm rescue;
  const auto take_over = [](void* self) noexcept {
    static_cast<stop_batch*>(self)->copy_to_background();
  };
  const bool has_rescue = requests_.front() != requests_.back() &&
                          rescue.try_set(now() + longest_delay, take_over, this);
  while (const auto next = pop()) next->source.request_stop();
  if (has_rescue) rescue.cancel();
}

void stop_batch::stop_in_background() noexcept {
  if (!requests_.empty()) process_wide<background_stops>().add(requests_);
}

std::unique_ptr<stop_request> stop_batch::pop() noexcept {
  const std::lock_guard guard(lock_);
  return std::unique_ptr<stop_request>(requests_.pop_front());
}

// Copies, so that every token is still stopped by the time stop_here() returns.
void stop_batch::copy_to_background() noexcept {
  stop_batch copies;
  {
    const std::lock_guard guard(lock_);
    for (stop_request* next = requests_.front(); next != nullptr; next = requests_.next(*next)) {
      if (auto* const copy = new (std::nothrow) stop_request(next->source)) {
        copies.requests_.push_back(*copy);
      }
    }
  }
  copies.stop_in_background();
}

}  // namespace taskscope::detail
