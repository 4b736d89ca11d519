// TBB work that has asked to be stopped by a cancellation.

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <functional>

#include "prelude.hpp"

namespace contract::interruptible {

// A loop that ends only if TBB's own cancellation reaches it.
class endless_loop {
 public:
  void run() {
    const auto step = [this](int) {
      ++steps_;
      started.arrive();
      wait_until(tbb::is_current_task_group_canceling);
      CHECK(this_task::is_cancelled());
    };
    const auto loop = [&] { tbb::parallel_for(0, length, step, tbb::simple_partitioner()); };
    reason_ = thrown<ts::cancelled_error>([&] { ts::interruptible(loop); }).reason();
  }

  [[nodiscard]] bool stopped_by(cancel_reason reason) const {
    return steps_ < length && reason_ == reason;
  }

  gate started;

 private:
  static constexpr int length = 100'000;
  std::atomic<int> steps_ = 0;
  std::optional<cancel_reason> reason_;
};

TEST_CASE("interruptible calls the function here and passes on its result or exception") {
  const ts::scoped_value<int> request;
  const auto check = [&] {
    CHECK(ts::interruptible(std::this_thread::get_id) == std::this_thread::get_id());
    CHECK(*ts::interruptible(issuing(3)).number == 3);
    CHECK(ts::interruptible([] { return count_steps_of_parallel_for(); }) == 1000);
    CHECK(request.with(7, [&] { return ts::interruptible([&] { return request.get(); }); }) == 7);
    CHECK_THROWS_AS(ts::interruptible(throwing("passes")), planted_error);
  };
  check();
  in_subtask(check);
}

TEST_CASE("an interruptible algorithm stops when any scope around it is cancelled") {
  endless_loop loop;
  auto scope = ts::open();
  scope.fork([&] { in_subtask([&] { loop.run(); }); });
  loop.started.wait();
  scope.cancel();
  scope.join();
  CHECK(loop.stopped_by(cancel_reason::requested));
}

TEST_CASE("an interruptible algorithm stops when its subtask is cancelled alone") {
  endless_loop loop;
  auto scope = ts::open();
  auto unwanted = scope.fork([&] { loop.run(); });
  loop.started.wait();
  unwanted.cancel();
  scope.join();
  CHECK(loop.stopped_by(cancel_reason::requested));
}

TEST_CASE("an interruptible algorithm stops at the deadline of within") {
  with_enough_time([](std::chrono::milliseconds timeout) {
    endless_loop loop;
    CHECK_THROWS_AS(ts::within({.timeout = timeout}, [&] { loop.run(); }), ts::timeout_error);
    if (loop.started.is_open()) CHECK(loop.stopped_by(cancel_reason::deadline));
    return loop.started.is_open();
  });
}

TEST_CASE("an interruptible algorithm stops when the TBB group around its task is cancelled") {
  endless_loop loop;
  tbb::task_group host;
  const std::jthread canceller([&] {
    loop.started.wait();
    host.cancel();
  });
  SUBCASE("directly") {
    host.run_and_wait([&] { loop.run(); });
  }
  SUBCASE("through a scope") {
    host.run_and_wait(
        [&] { CHECK_THROWS_AS(in_subtask([&] { loop.run(); }), ts::cancelled_error); });
  }
  CHECK(loop.stopped_by(cancel_reason::tbb_group));
}

TEST_CASE("in a cancelled task interruptible algorithms stop unless they have left its context") {
  in_cancelled_subtask([] {
    bool returned = false;
    const auto algorithms = [&] {
      CHECK(count_steps_of_parallel_for() == 0);
      tbb::task_group_context own(tbb::task_group_context::isolated);
      CHECK(count_steps_of_parallel_for(own) == 1000);
      CHECK(tbb::task_arena(1).execute([] { return count_steps_of_parallel_for(); }) == 1000);
      CHECK(ts::shielded([] { return count_steps_of_parallel_for(); }) == 1000);
      returned = true;
    };
    CHECK_THROWS_AS(ts::interruptible(algorithms), ts::cancelled_error);
    CHECK(returned);
    CHECK(count_steps_of_parallel_for() == 1000);
  });
}

TEST_CASE("subtasks of a scope inside interruptible run their algorithms to the end") {
  int steps = 0;
  auto outer = ts::open();
  outer.fork([&] {
    ts::interruptible([&] {
      in_subtask([&] {
        outer.cancel();
        steps = count_steps_of_parallel_for();
      });
    });
  });
  outer.join();
  CHECK(steps == 1000);
}

TEST_CASE("the partial sum of an interrupted parallel_reduce never gets out") {
  using range = tbb::blocked_range<int>;
  for (int cancel_at = 0; cancel_at != 200; ++cancel_at) {
    std::optional<int> sum;
    auto outer = ts::open();
    const auto count = [&](const range& part, int so_far) {
      if (part.begin() <= cancel_at && cancel_at < part.end()) outer.cancel();
      return so_far + static_cast<int>(part.size());
    };
    const auto reduce = [&] { return tbb::parallel_reduce(range(0, 200), 0, count, std::plus()); };
    outer.fork([&] { in_subtask([&] { sum = ts::interruptible(reduce); }); });
    outer.join();
    CHECK_FALSE(sum.has_value());
  }
}

TEST_CASE("interruptible throws if its context was cancelled by hand and leaves its task alone") {
  in_subtask([] {
    const auto by_hand = [] { tbb::task::current_context()->cancel_group_execution(); };
    CHECK(thrown<ts::cancelled_error>([&] { ts::interruptible(by_hand); }).reason() ==
          cancel_reason::tbb_group);
    CHECK_FALSE(this_task::is_cancelled());
    CHECK(ts::interruptible([] { return count_steps_of_parallel_for(); }) == 1000);
  });
}

TEST_CASE("an algorithm that is given the current context may throw") {
  const auto fail = [] {
    tbb::parallel_for(
        0, 4, [](int /*index*/) { throw planted_error("planned"); }, *tbb::task::current_context());
  };
  thrown<planted_error>([&] { ts::interruptible(fail); });
  thrown<ts::cancelled_error>([&] { in_subtask(fail); });
  in_subtask([] { CHECK(count_steps_of_parallel_for() == 1000); });
}

}  // namespace contract::interruptible
