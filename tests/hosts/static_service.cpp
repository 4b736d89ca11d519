// A service is made before main(), and destroyed after it with requests running and queued.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <taskscope/service.hpp>
#include <taskscope/taskscope.hpp>

#include "workload.hpp"

namespace {

namespace ts = taskscope;

constexpr int requests = 4;
std::atomic<int> answers = 0;
std::latch asleep(2);

// Made before the service, and so destroyed after it.
const struct answer_check {
  ~answer_check() {
    if (answers == requests) return;
    std::fprintf(stderr, "%d of %d requests were answered\n", answers.load(), requests);
    std::_Exit(1);
  }
} at_exit;

ts::service service({.max_running = 2});
const bool worked_before_main = service.submit(hosts::everything_works).get();

}  // namespace

int main() {
  const auto sleep = [] {
    asleep.count_down();
    ts::this_task::sleep_for(std::chrono::hours(24));
  };
  for (int index = 0; index != requests; ++index) {
    service.submit(sleep, [](const ts::outcome<void>& /*ended*/) { ++answers; });
  }
  asleep.wait();
  return worked_before_main ? 0 : 1;
}
