// The same mixed load on task_groups and on a service: mostly small requests, and now and then one
// that is 64 times their size.

#include <fmt/core.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <functional>
#include <latch>
#include <random>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <vector>

namespace {

namespace ts = taskscope;
using std::chrono::steady_clock;
using milliseconds = std::chrono::duration<double, std::milli>;

constexpr int small_size = 8;  // subtasks
constexpr int large_size = 512;
constexpr std::size_t one_large_in = 50;

void subtask() {
  for (volatile int left = 20'000; left != 0;) left = left - 1;
}

void handle_on_group(int size) {
  tbb::task_group group;
  for (int index = 0; index != size; ++index) group.run(subtask);
  group.wait();
}

void handle_on_scope(int size) {
  auto scope = ts::open();
  for (int index = 0; index != size; ++index) scope.fork(subtask);
  scope.join();
}

// The mean time between requests that keeps the cores 70% busy.
milliseconds gap_for_load() {
  milliseconds best = milliseconds::max();
  for (int round = 0; round != 10; ++round) {
    const steady_clock::time_point start = steady_clock::now();
    handle_on_group(large_size + small_size * (one_large_in - 1));
    best = std::min<milliseconds>(best, steady_clock::now() - start);
  }
  return best / one_large_in / 0.7;
}

// Submits requests at random times for two seconds, and prints how long they took.
template <std::invocable<std::function<void()>> Submit>
void run_load(const char* name, milliseconds gap, void (*handle)(int), Submit submit) {
  const auto batches = static_cast<std::size_t>(milliseconds(2000) / gap) / one_large_in + 1;
  std::vector<double> small(batches * (one_large_in - 1));
  std::vector<double> large(batches);
  std::latch answered(std::ssize(small) + std::ssize(large));
  std::mt19937 random(1);  // NOLINT(cert-msc*): both sides get the same requests
  std::exponential_distribution<double> interval;
  auto next_small = small.begin();
  auto next_large = large.begin();
  for (auto due = steady_clock::now() + milliseconds(0);
       next_small != small.end() || next_large != large.end();) {
    const auto large_left = static_cast<std::size_t>(large.end() - next_large);
    const bool is_large =
        random() % (large_left + static_cast<std::size_t>(small.end() - next_small)) < large_left;
    std::this_thread::sleep_until(due += gap * interval(random));
    submit([&answered, handle, is_large, latency = is_large ? next_large++ : next_small++,
            submitted = steady_clock::now()] {
      handle(is_large ? large_size : small_size);
      *latency = milliseconds(steady_clock::now() - submitted).count();
      answered.count_down();
    });
  }
  answered.wait();
  std::ranges::sort(small);
  std::ranges::sort(large);
  fmt::print("{:<12}{:>12.2f}{:>12.2f}{:>16.2f}\n", name, small[small.size() / 2],
             small[small.size() * 99 / 100], large[large.size() / 2]);
}

}  // namespace

int main() {
  const milliseconds gap = gap_for_load();
  fmt::print("One request in {} is large, and the cores are 70% busy. Latency in ms:\n\n",
             one_large_in);
  fmt::print("{:<12}{:>12}{:>12}{:>16}\n", "", "small, p50", "small, p99", "large, p50");
  {
    // The thread that submits does no work, so TBB needs a worker in its place.
    const int cores = tbb::info::default_concurrency();
    const tbb::global_control workers(tbb::global_control::max_allowed_parallelism,
                                      static_cast<std::size_t>(cores) + 1);
    tbb::task_arena arena(cores, 0);
    run_load("task_group", gap, handle_on_group, [&](auto request) { arena.enqueue(request); });
  }
  ts::service service;
  run_load("ts::service", gap, handle_on_scope, [&](auto request) { service.submit(request); });
}
