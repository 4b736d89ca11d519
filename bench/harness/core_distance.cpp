#include "harness/core_distance.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "harness/row.hpp"

namespace bench {
namespace {

std::vector<std::size_t> allowed_cores() {
  cpu_set_t allowed;
  check(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "sched_getaffinity failed");
  std::vector<std::size_t> cores;
  for (std::size_t core = 0; core != CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

void stay_on(std::size_t core) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  sched_setaffinity(0, sizeof only, &only);
}

}  // namespace

std::chrono::nanoseconds round_trip_between_cores() {
  constexpr int laps = 8;
  constexpr int trips = 100;  // in each lap
  const std::vector<std::size_t> cores = allowed_cores();
  check(cores.size() > 1, "--near needs two cores");
  alignas(128) std::atomic<int> hits = 0;
  const auto play = [&](int first_hit) {
    for (int hit = first_hit; hit < first_hit + 2 * trips; hit += 2) {
      while (hits != hit) continue;
      hits = hit + 1;
    }
  };
  clock::duration best = clock::duration::max();
  const std::jthread other([&] {
    stay_on(cores[1]);
    for (int lap = 0; lap != laps; ++lap) play(2 * trips * lap + 1);
  });
  std::jthread([&] {
    stay_on(cores[0]);
    for (int lap = 0; lap != laps; ++lap) {
      const clock::time_point start = clock::now();
      play(2 * trips * lap);
      best = std::min(best, clock::now() - start);
    }
  }).join();
  return best / trips;
}

}  // namespace bench
