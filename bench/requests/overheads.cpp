#include "overheads.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <concepts>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <vector>

namespace requests {
namespace {

namespace ts = taskscope;
using std::chrono::steady_clock;
using namespace std::chrono_literals;

struct completions {
  void add() {
    if (++count == wanted) last = steady_clock::now().time_since_epoch().count();
  }

  // Submits `size` requests, and returns the time until the last was done.
  template <std::invocable Submit>
  seconds time(std::size_t size, Submit submit) {
    count = 0;
    last = 0;
    wanted = size;
    const steady_clock::time_point start = steady_clock::now();
    for (std::size_t index = 0; index != size; ++index) submit();
    while (last == 0) std::this_thread::sleep_for(20us);
    return steady_clock::duration(last) - start.time_since_epoch();
  }

  std::atomic<std::size_t> count = 0;
  std::atomic<std::size_t> wanted = 0;
  std::atomic<steady_clock::rep> last = 0;
};

template <std::invocable Submit>
empty_times time_both(completions& done, std::size_t count, Submit submit) {
  std::vector<double> alone(count / 100 + 1);
  for (double& next : alone) next = done.time(1, submit).count();
  return {seconds(percentile(alone, 50)), done.time(count, submit) / count};
}

}  // namespace

empty_times time_empty_requests(bool on_service, std::size_t count) {
  completions done;
  if (on_service) {
    ts::service service({.max_queued = 0});
    return time_both(done, count, [&] {
      service.submit([] {}, [&](const ts::outcome<void>& /*ended*/) { done.add(); });
    });
  }
  const int cores = tbb::info::default_concurrency();
  const tbb::global_control workers(tbb::global_control::max_allowed_parallelism,
                                    static_cast<std::size_t>(cores) + 1);
  tbb::task_arena arena(cores, 0);
  return time_both(done, count, [&] { arena.enqueue([&] { done.add(); }); });
}

seconds time_high_beside_low(const workload& work, std::size_t count) {
  const request batch{{}, 0, 512, true};
  ts::service service;
  for (int index = 0; index != 2 * tbb::info::default_concurrency(); ++index) {
    service.submit({.priority = ts::priority::low}, [&] {
      for (;;) {  // until the service cancels it
        auto scope = ts::open();
        for (std::size_t shard = 0; shard != batch.count; ++shard) {
          scope.fork([&, shard] { return work.search(batch, shard); });
        }
        scope.join();
      }
    });
  }
  std::vector<double> waits(count);
  for (double& wait : waits) {
    std::this_thread::sleep_for(1ms);
    const steady_clock::time_point submitted = steady_clock::now();
    const auto started = service.submit({.priority = ts::priority::high}, steady_clock::now);
    wait = seconds(started.get() - submitted).count();
  }
  return seconds(percentile(waits, 50));
}

}  // namespace requests
