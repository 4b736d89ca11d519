#pragma once

// The vocabulary of these tests. Each topic has a namespace of its own inside `contract`.

#include <doctest/doctest.h>
#include <oneapi/tbb/parallel_for.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "support/tasks.hpp"

namespace contract {

namespace ts = taskscope;
namespace this_task = taskscope::this_task;
using namespace std::chrono_literals;
using namespace support;
using std::chrono::steady_clock;
using ts::cancel_reason;
using enum ts::subtask_state;

/// Runs `fn` as the only subtask of a scope.
template <std::invocable F>
void in_subtask(F fn, ts::options settings = {}) {
  auto scope = ts::open(std::move(settings));
  scope.fork(std::move(fn));
  scope.join();
}

/// How many of a parallel_for's 1,000 steps ran.
template <class... Context>
int count_steps_of_parallel_for(Context&... context) {
  std::atomic<int> steps = 0;
  tbb::parallel_for(
      0, 1000, [&](int) { ++steps; }, context...);
  return steps;
}

/// Opens a scope with one sleeper, and joins it.
inline void sleep_in_scope(sleepers& nap) { in_subtask(nap.task()); }

/// Runs `fn` as a subtask that cancels its own scope first.
template <std::invocable F>
void in_cancelled_subtask(F fn) {
  bool returned = false;
  auto scope = ts::open();
  scope.fork([&] {
    scope.cancel();
    fn();
    returned = true;
  });
  scope.join();
  CHECK(returned);
}

}  // namespace contract
