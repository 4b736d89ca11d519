#include "workload.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <latch>
#include <stdexcept>
#include <stop_token>
#include <taskscope/taskscope.hpp>
#include <thread>

namespace hosts {
namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;

template <class Error, class Scope>
bool join_throws(Scope& scope) {
  try {
    scope.join();
  } catch (const Error&) {
    return true;
  }
  return false;
}

void sleep_until_cancelled() { ts::this_task::sleep_for(1h); }

int fibonacci(int n) {
  if (n < 2) return n;
  auto scope = ts::open();
  auto left = scope.fork([n] { return fibonacci(n - 1); });
  auto right = scope.fork([n] { return fibonacci(n - 2); });
  scope.join();
  return left.get() + right.get();
}

bool recursion() { return fibonacci(15) == 610; }

bool failure() {
  auto scope = ts::open();
  scope.fork([] { throw std::runtime_error("planned"); });
  return join_throws<ts::failed_error>(scope);
}

bool graph() {
  auto scope = ts::open();
  auto six = scope.fork([] { return 6; });
  auto product = scope.fork(ts::after(six), [](int factor) { return 7 * factor; });
  scope.join();
  return product.get() == 42;
}

bool scoped_value() {
  static const ts::scoped_value<int> request;
  return request.with(7, [] {
    auto scope = ts::open();
    auto seen = scope.fork([] { return request.get(); });
    scope.join();
    return seen.get() == 7;
  });
}

bool tbb_algorithm() {
  std::atomic<int> sum = 0;
  auto scope = ts::open();
  scope.fork([&] { tbb::parallel_for(0, 100, [&](int term) { sum += term; }); });
  scope.join();
  return sum == 4950;
}

bool snapshot() {
  auto scope = ts::open({.name = "listed"});
  return ts::to_text(ts::snapshot()).find("listed") != std::string::npos;
}

// The subtask watches only its token, so nothing but the timer thread can end it. With an algorithm
// to cancel, that thread has to call into TBB.
bool deadline() {
  auto scope = ts::open({.timeout = 2ms});
  scope.fork([](const std::stop_token& stop) {
    tbb::parallel_for(0, 2, [&](int) {
      while (!stop.stop_requested()) std::this_thread::yield();
    });
  });
  return join_throws<ts::timeout_error>(scope);
}

bool sleeping() {
  std::stop_source source;
  auto scope = ts::open({.stop = source.get_token()});
  scope.fork(sleep_until_cancelled);
  scope.fork(sleep_until_cancelled);
  scope.fork([&] { source.request_stop(); });
  return join_throws<ts::cancelled_error>(scope);
}

// Returns only if the subtasks run all at once. Each thread then calls into TBB.
bool subtasks_meet(ts::options settings, void (*wait)(std::latch&)) {
  constexpr int subtasks = 4;
  std::latch meeting(subtasks);
  std::atomic<int> successes = 0;
  auto scope = ts::open(std::move(settings));
  for (int index = 0; index < subtasks; ++index) {
    scope.fork([&] {
      wait(meeting);
      if (tbb_algorithm()) ++successes;
    });
  }
  scope.join();
  return successes == subtasks;
}

bool blocking() {
  return subtasks_meet(
      {}, [](std::latch& meeting) { ts::blocking([&] { meeting.arrive_and_wait(); }); });
}

bool thread_factory() {
  return subtasks_meet({.threads = ts::named_threads("hosts")},
                       [](std::latch& meeting) { meeting.arrive_and_wait(); });
}

constexpr std::array plain{
    feature{"recursion", recursion}, feature{"failure", failure},
    feature{"graph", graph},         feature{"scoped value", scoped_value},
    feature{"snapshot", snapshot},   feature{"TBB algorithm", tbb_algorithm}};

constexpr std::array threaded{feature{"deadline", deadline}, feature{"sleeping", sleeping},
                              feature{"blocking", blocking},
                              feature{"thread factory", thread_factory}};

}  // namespace

std::span<const feature> plain_features() { return plain; }

std::span<const feature> threaded_features() { return threaded; }

bool all_work(std::span<const feature> features) {
  bool right = true;
  for (const feature& next : features) {
    if (next.works()) continue;
    std::fprintf(stderr, "%s gave a wrong result\n", next.name);
    right = false;
  }
  return right;
}

}  // namespace hosts
