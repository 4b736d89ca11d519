// How often a service's one lock is taken, which is what would not scale to many cores.

#include <doctest/doctest.h>

#include <chrono>
#include <cstdint>
#include <taskscope/service.hpp>
#include <taskscope/taskscope.hpp>

#include "sched/core_turns.hpp"
#include "support/tasks.hpp"
#include "tree/thread_state.hpp"

namespace service_lock_tests {

namespace ts = taskscope;
using namespace std::chrono_literals;
using namespace support;

constexpr int threads = 32;
constexpr unsigned steps = 20'000;

void compute() {
  const auto end = std::chrono::steady_clock::now() + 3us;
  while (std::chrono::steady_clock::now() < end) {
  }
}

// Runs `work` as a request, and counts the locks that any thread takes meanwhile.
template <std::invocable Work>
std::uint64_t count_locks(Work work) {
  ts::service service({.concurrency = threads});
  const auto request = service.submit([&] {
    const auto& locks = ts::detail::current_thread->running->inherited->request->turns.locks_taken;
    const std::uint64_t before = locks;
    work();
    return locks - before;
  });
  MESSAGE(request.get(), " locks for ", steps, " steps");
  return request.get();
}

// A helper comes back to the service each millisecond, so a busy machine adds to the count.
template <std::invocable Work>
void check_takes_few_locks(Work work) {
  std::uint64_t locks = steps;
  for (int attempt = 0; attempt != 20 && locks >= steps / 4; ++attempt) locks = count_locks(work);
  CHECK(locks > 0);
  CHECK(locks < steps / 4);
}

TEST_CASE("a large request does not take its service's lock for each subtask") {
  check_takes_few_locks([] {
    auto scope = ts::open();
    for (unsigned index = 0; index != steps; ++index) scope.fork(compute);
    scope.join();
  });
}

void split(unsigned count) {
  if (count == 1) return compute();
  ts::all([=] { split(count / 2); }, [=] { split(count - count / 2); });
}

TEST_CASE("a large request does not take its service's lock for each nested scope") {
  check_takes_few_locks([] { split(steps); });
}

TEST_CASE("a large request does not take its service's lock at a yield with nobody waiting") {
  check_takes_few_locks([] {
    auto scope = ts::open();
    for (int index = 0; index != threads; ++index) {
      scope.fork([] {
        for (unsigned step = 0; step != steps / threads; ++step) {
          compute();
          ts::this_task::yield();
        }
      });
    }
    scope.join();
  });
}

}  // namespace service_lock_tests
