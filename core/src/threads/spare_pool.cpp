#include "threads/spare_pool.hpp"

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "model/thread_state.hpp"
#include "platform/os.hpp"

namespace taskscope::detail {

struct spare_thread {
  thread_state_lease state = lease_thread_state();
  std::condition_variable assigned;
  // Guarded by the pool's mutex.
  spare_job job = nullptr;
  loot work;
  bool hired = true;
};

namespace {

constexpr std::size_t most_spares = 1024;
constexpr std::chrono::seconds spare_idle_life{2};

struct spare_pool {
  static spare_pool& instance() {
    static spare_pool& only = *new spare_pool;  // never destroyed: its threads may outlive main()
    [[maybe_unused]] static const bool survives_fork =
        (os::after_fork([] { std::construct_at(&instance()); }), true);
    return only;
  }

  spare_pool() { idle.reserve(most_spares); }

  void run(spare_thread& self) noexcept {
    os::name_this_thread("taskscope-spare");
    adopt(std::move(self.state));
    std::unique_lock lock(mutex);
    for (;;) {
      if (self.assigned.wait_for(lock, spare_idle_life, [&] { return self.job != nullptr; })) {
        const spare_job job = std::exchange(self.job, nullptr);
        const loot work = self.work;
        lock.unlock();
        job(work, self);
        lock.lock();
      } else if (!self.hired) {
        std::erase(idle, &self);
        --count;
        return;
      }
    }
  }

  std::mutex mutex;
  std::vector<spare_thread*> idle;
  std::size_t count = 0;
};

}  // namespace

spare_thread* hire_spare() noexcept {
  spare_pool* counted_in = nullptr;
  try {
    spare_pool& pool = spare_pool::instance();
    {
      const std::lock_guard lock(pool.mutex);
      if (!pool.idle.empty()) {
        spare_thread* const thread = pool.idle.back();
        pool.idle.pop_back();
        thread->hired = true;
        return thread;
      }
      if (pool.count == most_spares) return nullptr;
      ++pool.count;
      counted_in = &pool;
    }
    const auto thread = std::make_shared<spare_thread>();
    std::thread([&pool, thread] { pool.run(*thread); }).detach();
    return thread.get();
  } catch (const std::exception&) {
    if (counted_in != nullptr) {
      const std::lock_guard lock(counted_in->mutex);
      --counted_in->count;
    }
    return nullptr;
  }
}

void assign(spare_thread& thread, spare_job job, const loot& work) noexcept {
  const std::lock_guard lock(spare_pool::instance().mutex);
  thread.job = job;
  thread.work = work;
  thread.assigned.notify_one();
}

void dismiss(spare_thread& thread) noexcept {
  spare_pool& pool = spare_pool::instance();
  const std::lock_guard lock(pool.mutex);
  thread.hired = false;
  pool.idle.push_back(&thread);
}

}  // namespace taskscope::detail
