// What a waiting thread runs, and what it does not.

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <ctime>
#include <mutex>

#include "prelude.hpp"

namespace contract::isolation {

// Marks a stretch of one thread's stack, so that a task can tell whether it runs on top of it.
class mark {
 public:
  mark() { ++depth; }
  mark(const mark&) = delete;
  ~mark() { --depth; }
  static int below() { return depth; }

 private:
  static inline thread_local int depth = 0;
};

void pause() { std::this_thread::sleep_for(50us); }

// Joins a subtask that another thread has taken, so that the joiner has nothing of its own to do.
void join_with_nothing_to_do() {
  gate started;
  auto scope = ts::open();
  scope.fork([&] {
    started.arrive();
    give_others_a_chance();
  });
  started.wait();
  const mark joining;
  scope.join();
}

TEST_CASE("a thread in join runs no TBB task and no subtask of an earlier scope") {
  std::atomic<int> intrusions = 0;
  const auto foreign = [&] {
    intrusions += mark::below();
    pause();
  };
  for (int round = 0; round != 5; ++round) {
    tbb::task_group group;
    auto earlier = ts::open();
    for (int index = 0; index != 100; ++index) {
      group.run(foreign);
      earlier.fork(foreign);
    }
    join_with_nothing_to_do();
    earlier.join();
    group.wait();
  }
  CHECK(intrusions == 0);
}

TEST_CASE("a thread in join runs no sibling of its owner so a lock may be held across it") {
  std::mutex mutex;
  std::atomic<int> intrusions = 0;
  std::atomic<int> runs = 0;
  const auto request = [&](int /*number*/) {
    if (mark::below() != 0) {
      ++intrusions;
      return;
    }
    const mark in_request;
    const std::lock_guard lock(mutex);
    ts::all(pause, pause, counting(runs));
  };
  SUBCASE("sibling subtasks") { ts::for_each(std::vector(50, 0), request); }
  SUBCASE("sibling TBB tasks") { tbb::parallel_for(0, 50, request, tbb::simple_partitioner()); }
  CHECK(intrusions == 0);
  CHECK(runs == 50);
}

TEST_CASE("joining an earlier scope runs nothing of a later one") {
  std::atomic<int> intrusions = 0;
  auto earlier = ts::open();
  earlier.fork(give_others_a_chance);
  auto later = ts::open();
  for (int index = 0; index != 100; ++index) later.fork([&] { intrusions += mark::below(); });
  {
    const mark joining;
    earlier.join();
  }
  later.join();
  CHECK(intrusions == 0);
}

TEST_CASE(
    "a thread that waits in a TBB algorithm inside a subtask runs only the work of that subtask") {
  static thread_local int current = -1;
  std::atomic<int> intrusions = 0;
  auto scope = ts::open();
  for (int number = 0; number != 30; ++number) {
    scope.fork([&, number] {
      intrusions += std::exchange(current, number) != -1 ? 1 : 0;
      const auto step = [&](int) {
        intrusions += current != -1 && current != number ? 1 : 0;
        pause();
      };
      tbb::parallel_for(0, 8, step, tbb::simple_partitioner());
      current = -1;
    });
  }
  scope.join();
  CHECK(intrusions == 0);
}

TEST_CASE("a TBB wait in a nested scope's subtask runs no TBB task of the subtask around it") {
  tbb::task_arena(2, 2).execute([] {
    const auto nest = [] {
      tbb::task_group inner;
      // Isolated, so that the scope can go on using the context of the subtask around it.
      tbb::task_group_context apart(tbb::task_group_context::isolated);
      tbb::task_group outer(apart);
      tbb::task_handle unfinished = inner.defer([] {});
      outer.run([] { CHECK(mark::below() == 0); });
      auto scope = ts::open();
      scope.fork([&] {
        const std::jthread finisher([&] {
          give_others_a_chance();
          unfinished = {};
        });
        const mark waiting;
        inner.wait();
      });
      scope.join();
      outer.wait();
    };
    in_subtask([&] { in_subtask(nest); });
  });
}

TEST_CASE("a TBB wait of the owner never starts its subtask") {
  std::atomic<int> intrusions = 0;
  const auto own_and_wait = [&] {
    for (int round = 0; round != 10; ++round) {
      tbb::task_group group;
      group.run(pause);
      auto scope = ts::open();
      for (int index = 0; index != 20; ++index) scope.fork([&] { intrusions += mark::below(); });
      {
        const mark waiting;
        tbb::parallel_for(0, 8, [](int) { pause(); });
        group.wait();
      }
      scope.join();
    }
  };
  own_and_wait();
  in_subtask(own_and_wait);
  CHECK(intrusions == 0);
}

TEST_CASE("an idle thread can take a subtask during and after a TBB wait of the owner" *
          needs_threads(2)) {
  for (int round = 0; round != 40; ++round) {
    gate ran;
    tbb::task_group group;
    // In odd rounds this keeps the wait from ending before the subtask has run.
    tbb::task_handle unfinished = round % 2 != 0 ? group.defer(pause) : tbb::task_handle();
    group.run(pause);
    auto scope = ts::open();
    scope.fork([&] {
      ran.arrive();
      if (unfinished) group.run(std::move(unfinished));
    });
    group.wait();
    ran.hold();
    scope.join();
    CHECK(ran.is_open());
  }
}

// Runs `fn` in a subtask on the only worker of an arena, whose only other thread then joins.
template <std::invocable F>
void on_worker_while_joining(F fn) {
  tbb::task_arena(2).execute([&] {
    gate started;
    auto scope = ts::open();
    scope.fork([&] {
      started.arrive();
      give_others_a_chance();
      fn();
    });
    started.hold();
    scope.join();
  });
}

TEST_CASE("a thread in join helps with the subtasks of descendants" * needs_threads(2)) {
  on_worker_while_joining([] {
    gate both(2);
    const auto meet = [&] {
      both.arrive();
      both.hold();
    };
    in_subtask([&] { ts::all(meet, meet); });
    CHECK(both.is_open());
  });
}

TEST_CASE("a thread in join helps with a parallel_for inside a subtask" * needs_threads(2)) {
  on_worker_while_joining([] {
    const auto worker = std::this_thread::get_id();
    std::atomic<bool> helped = false;
    hold_until([&] {
      tbb::parallel_for(0, 100, [&](int) {
        if (std::this_thread::get_id() != worker) helped = true;
        if (!helped) pause();
      });
      return helped.load();
    });
    CHECK(helped);
  });
}

TEST_CASE("a thread in join with nothing to do sleeps" * needs_threads(2)) {
  const auto processor_time = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  gate started;
  tbb::task_group queued;
  auto scope = ts::open();
  scope.fork([&] {
    started.arrive();
    std::this_thread::sleep_for(200ms);
  });
  started.wait();
  // Work that the joiner may not take is what makes a TBB wait spin.
  for (int index = 0; index != 100; ++index) queued.run(give_others_a_chance);
  const auto before = processor_time();
  scope.join();
  CHECK(processor_time() - before < 40ms);
  queued.wait();
}

}  // namespace contract::isolation
