#include "load.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <thread>

namespace requests {
namespace {

using std::chrono::steady_clock;

class load_run {
 public:
  load_run(const workload& work, const std::vector<request>& schedule, handler handle,
           std::optional<seconds> budget)
      : work_(work), schedule_(schedule), handle_(handle), budget_(budget) {}

  // A thread that is free takes the next request and sleeps until it is due: a first-in, first-out
  // queue, with no generator to compete for a core.
  void on_request_threads() {
    std::atomic<std::size_t> next = 0;
    std::vector<std::jthread> threads(static_cast<std::size_t>(request_thread_count()));
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (std::size_t index = next++; index < schedule_.size(); index = next++) {
          std::this_thread::sleep_until(at(schedule_[index].arrival));
          serve(index);
        }
      });
    }
  }

  void as_arena_tasks() {
    // This thread only enqueues, so TBB needs a worker in its place.
    const int cores = tbb::info::default_concurrency();
    const tbb::global_control workers(tbb::global_control::max_allowed_parallelism,
                                      static_cast<std::size_t>(cores) + 1);
    tbb::task_arena arena(cores, 0);
    std::atomic<std::size_t> unserved = schedule_.size();
    std::mutex mutex;
    std::condition_variable finished;
    bool all_served = false;
    for (std::size_t index = 0; index != schedule_.size(); ++index) {
      std::this_thread::sleep_until(at(schedule_[index].arrival));
      arena.enqueue([&, index] {
        serve(index);
        if (--unserved != 0) return;
        const std::lock_guard lock(mutex);
        all_served = true;
        finished.notify_one();
      });
    }
    std::unique_lock lock(mutex);
    finished.wait(lock, [&] { return all_served; });
  }

  run_result result() && {
    if (wrong_) throw std::logic_error("a handler gave a wrong answer");
    return {std::move(latencies_), std::move(waits_), steady_clock::now() - start_};
  }

 private:
  [[nodiscard]] time_point at(seconds time) const {
    return start_ + std::chrono::round<steady_clock::duration>(time);
  }

  void serve(std::size_t index) {
    // Past the last deadline nothing can be in time, so a backlog need not be worked off.
    if (budget_ && steady_clock::now() > at(schedule_.back().arrival + *budget_)) return;
    const request& asked = schedule_[index];
    const time_point deadline = budget_ ? at(asked.arrival + *budget_) : no_deadline;
    waits_[index] = steady_clock::now() - at(asked.arrival);
    const response answer = handle_(work_, asked, deadline);
    const time_point end = steady_clock::now();
    if (answer ? !work_.is_right(asked, *answer) : end < deadline) wrong_ = true;
    if (answer && end <= deadline) latencies_[index] = end - at(asked.arrival);
  }

  const workload& work_;
  const std::vector<request>& schedule_;
  handler handle_;
  std::optional<seconds> budget_;
  std::vector<std::optional<seconds>> latencies_{schedule_.size()};
  std::vector<seconds> waits_ = std::vector<seconds>(schedule_.size());
  std::atomic<bool> wrong_ = false;
  // A little ahead, so that threads are up when the first request is due.
  time_point start_ = steady_clock::now() + std::chrono::milliseconds(5);
};

}  // namespace

int request_thread_count() { return 4 * tbb::info::default_concurrency(); }

run_result run_load(const workload& work, const std::vector<request>& schedule, dispatch model,
                    handler handle, std::optional<seconds> budget) {
  load_run run(work, schedule, handle, budget);
  if (model == dispatch::request_threads) {
    run.on_request_threads();
  } else {
    run.as_arena_tasks();
  }
  return std::move(run).result();
}

}  // namespace requests
