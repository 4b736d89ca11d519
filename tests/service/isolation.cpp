// No request runs on top of another, so a request may hold a lock wherever it waits.

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/parallel_for.h>

#include <mutex>

#include "prelude.hpp"

namespace services::isolation {

// Marks this thread as working for a request, and checks that no other is beneath it.
class working_for {
 public:
  explicit working_for(int request) : beneath_(std::exchange(current, request)) {
    if (beneath_ != 0) CHECK(beneath_ == request);
  }
  working_for(const working_for&) = delete;
  ~working_for() { current = beneath_; }

 private:
  static inline thread_local int current = 0;
  int beneath_;
};

TEST_CASE("a thread that joins, yields, sleeps or runs an algorithm takes up no other request") {
  constexpr int requests = 30;
  std::atomic<int> leaves = 0;
  ts::service service({.concurrency = std::min<std::size_t>(thread_limit(), 4)});
  for (int id = 1; id <= requests; ++id) {
    const auto leaf = [&leaves, id] {
      const working_for mark(id);
      compute_for(id % 10 == 1 ? 200us : 10us);
      id % 4 == 0 ? this_task::sleep_for(20us) : this_task::yield();
      ++leaves;
    };
    const auto branch = [leaf, id] {
      const working_for mark(id);
      ts::all(leaf, leaf);
      tbb::parallel_for(0, 4, [&](int /*index*/) { leaf(); });
    };
    service.submit({.priority = static_cast<priority>(id % 3)}, [branch, id] {
      const working_for mark(id);
      ts::all(branch, branch);
      branch();
    });
  }
  service.drain();
  CHECK(leaves == requests * 18);
}

// oneTBB drops isolation in this wait, and takes enqueued tasks there.
void wait_in_flow_graph(gate& waiting, const gate& released) {
  const working_for mark(1);
  tbb::flow::graph graph;
  graph.reserve_wait();
  const std::jthread releaser([&] {
    released.hold();
    graph.release_wait();
  });
  waiting.arrive();
  graph.wait_for_all();
}

TEST_CASE("no request starts on top of one that waits for a flow graph") {
  int waiters = 1;
  std::function<void(const std::function<void()>&)> run = [](const auto& wait) { wait(); };
  SUBCASE("in the bodies of a parallel_for") {
    waiters = static_cast<int>(std::min<std::size_t>(thread_limit(), 3));
    run = [&](const auto& wait) {
      gate spread(waiters);
      const auto body = [&](int /*index*/) {
        try_to_meet(spread);
        wait();
      };
      tbb::parallel_for(0, waiters, body, tbb::simple_partitioner());
    };
  }
  SUBCASE("in its function") {}
  SUBCASE("in subtasks") {
    waiters = 2;
    run = [](const auto& wait) { ts::all(wait, wait); };
  }
  gate waiting(waiters);
  gate released;
  ts::service service({.concurrency = 3});
  const auto first = service.submit([&] { run([&] { wait_in_flow_graph(waiting, released); }); });
  waiting.hold();
  for (int id = 2; id != 10; ++id) {
    const auto leaf = [id] {
      const working_for mark(id);
      compute_for(50us);
    };
    const auto next = service.submit([leaf] {
      leaf();
      ts::all(leaf, leaf, leaf);
    });
    CHECK(next.wait_for(patience));
  }
  released.arrive();
  first.get();
}

// Its waiters never sleep, so they look like requests at work.
class busy_lock {
 public:
  void lock() {
    stay_busy_until([this] { return !is_held_.exchange(true); });
  }
  void unlock() { is_held_ = false; }

 private:
  std::atomic<bool> is_held_ = false;
};

template <class Lock>
void hold_against(int contenders, priority theirs, const std::function<void()>& give_way) {
  Lock lock;
  int entries = 0;  // guarded by it
  gate held;
  gate wanted;
  ts::service service({.concurrency = 1});
  service.submit({.priority = priority::low}, [&] {
    const std::lock_guard guard(lock);
    held.arrive();
    while (!wanted.is_open()) give_way();
    for (int round = 0; round != 3; ++round) give_way();
    ++entries;
  });
  held.hold();
  for (int index = 0; index != contenders; ++index) {
    service.submit({.priority = theirs}, [&] {
      wanted.arrive();
      const std::lock_guard guard(lock);
      give_way();
      ++entries;
    });
  }
  service.drain();
  CHECK(entries == 1 + contenders);
}

TEST_CASE("a request may hold a lock that more urgent ones want") {
  std::function<void()> give_way;
  SUBCASE("across yield") { give_way = this_task::yield; }
  SUBCASE("across join") {
    give_way = [] { ts::all(returning(1), returning(2), returning(3)); };
  }
  SUBCASE("across a sleep") {
    give_way = [] { this_task::sleep_for(50us); };
  }
  hold_against<std::mutex>(3, priority::high, give_way);
}

TEST_CASE("a request may hold a lock across yield that others spin for") {
  SUBCASE("more urgent ones") { hold_against<busy_lock>(3, priority::high, this_task::yield); }
  SUBCASE("one of its own rank") { hold_against<busy_lock>(1, priority::low, this_task::yield); }
}

}  // namespace services::isolation
