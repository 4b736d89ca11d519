// Each case holds a data race on purpose. It passes only if ThreadSanitizer reports it.

#include <doctest/doctest.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>

#include <atomic>
#include <functional>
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

// Sends the items 0 and 1 through two filters of the given mode, in a subtask.
void run_pipeline(tbb::filter_mode mode, const std::function<void(int)>& first,
                  const std::function<void(int)>& second) {
  int next = 0;
  const auto produce = [&](tbb::flow_control& flow) {
    if (next == 2) flow.stop();
    return next++;
  };
  const auto pass_on = [&](int item) {
    first(item);
    return item;
  };
  ts::all([&] {
    tbb::parallel_pipeline(
        2, tbb::make_filter<void, int>(tbb::filter_mode::serial_in_order, produce),
        tbb::make_filter<int, int>(mode, pass_on), tbb::make_filter<int, void>(mode, second));
  });
}

TEST_CASE("a race between two items in a parallel filter is reported") {
  race planted;
  run_pipeline(
      tbb::filter_mode::parallel, [&](int /*item*/) { planted.run(); }, [](int /*item*/) {});
}

TEST_CASE("a race between two serial filters is reported") {
  race planted;
  const auto race_on = [&](int chosen) {
    return [&planted, chosen](int item) {
      if (item == chosen) planted.run();
    };
  };
  run_pipeline(tbb::filter_mode::serial_in_order, race_on(1), race_on(0));
}

}  // namespace
