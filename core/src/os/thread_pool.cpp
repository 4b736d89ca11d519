#include "os/thread_pool.hpp"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "os/intrusive_list.hpp"
#include "os/process_wide.hpp"
#include "os/system.hpp"

namespace taskscope::detail {
namespace {

class thread_pool {
 public:
  void start(pool_job job, void* argument) {
    if (!wake_idle_thread(job, argument)) std::thread([=, this] { run(job, argument); }).detach();
  }

 private:
  struct idle_thread : list_member<idle_thread> {
    std::condition_variable assigned;
    pool_job job = nullptr;
    void* argument = nullptr;
  };

  bool wake_idle_thread(pool_job job, void* argument) noexcept {
    const std::lock_guard lock(mutex_);
    idle_thread* const thread = idle_.pop_front();
    if (thread == nullptr) return false;
    thread->job = job;
    thread->argument = argument;
    thread->assigned.notify_one();
    return true;
  }

  void run(pool_job first, void* argument) noexcept {
    constexpr std::chrono::seconds idle_life{2};
    os::name_this_thread("taskscope-spare");
    idle_thread self;
    self.job = first;
    self.argument = argument;
    while (self.job != nullptr) {
      std::exchange(self.job, nullptr)(self.argument);
      std::unique_lock lock(mutex_);
      idle_.push_front(self);
      const auto has_job = [&] { return self.job != nullptr; };
      if (!self.assigned.wait_for(lock, idle_life, has_job)) idle_.erase(self);
    }
  }

  std::mutex mutex_;  // guards the list and its members
  intrusive_list<idle_thread> idle_;
};

}  // namespace

bool start_on_pool(pool_job job, void* argument) noexcept {
  try {
    process_wide<thread_pool>().start(job, argument);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace taskscope::detail
