// Each case holds a data race on purpose. It passes only if ThreadSanitizer reports it.

#include <doctest/doctest.h>
#include <oneapi/tbb/parallel_for.h>

#include <atomic>
#include <taskscope/taskscope.hpp>
#include <thread>

namespace {

namespace ts = taskscope;

// Two callers write one variable. They meet before and after, by means that order nothing.
class race {
 public:
  void run() {
    const int place = arrivals_.fetch_add(1, std::memory_order_relaxed);
    // In turn, as ThreadSanitizer can miss two accesses that come in the same instant.
    wait_for(2 + place);
    unguarded_ = place;
    arrivals_.fetch_add(1, std::memory_order_relaxed);
    wait_for(4);
  }

 private:
  void wait_for(int count) const {
    while (arrivals_.load(std::memory_order_relaxed) < count) std::this_thread::yield();
  }

  std::atomic<int> arrivals_{0};
  alignas(8) volatile int unguarded_ = 0;
};

TEST_CASE("a race between two subtasks is reported") {
  race planted;
  ts::all([&] { planted.run(); }, [&] { planted.run(); });
}

TEST_CASE("a race between a subtask and its owner is reported") {
  race planted;
  auto scope = ts::open();
  scope.fork([&] { planted.run(); });
  planted.run();
  scope.join();
}

TEST_CASE("a race between the bodies of a TBB algorithm in a subtask is reported") {
  race planted;
  ts::all([&] { tbb::parallel_for(0, 2, ts::inherit([&](int /*index*/) { planted.run(); })); });
}

}  // namespace
