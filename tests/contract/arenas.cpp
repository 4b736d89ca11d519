// Which arena subtasks run in.

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include "prelude.hpp"

namespace contract::arenas {

// The arenas here are told apart by their width.
int current_width() { return tbb::this_task_arena::max_concurrency(); }

std::vector<int> widths_seen(ts::options settings) {
  return ts::map(std::move(settings), std::vector(20, 0), [](int) {
    std::this_thread::yield();
    return std::get<1>(ts::all(current_width, current_width));
  });
}

TEST_CASE("subtasks run in the arena of their owner by default") {
  CHECK(tbb::task_arena(3).execute([] { return widths_seen({}); }) == std::vector(20, 3));
}

TEST_CASE("with an arena subtasks and their descendants run only there") {
  for (const int width : {1, 3}) {
    tbb::task_arena arena(width);
    const std::vector expected(20, width);
    CHECK(widths_seen({.arena = &arena}) == expected);
    CHECK(widths_seen({.arena = &arena, .max_concurrency = 2, .max_pending = 3}) == expected);
    CHECK(arena.execute([&] { return widths_seen({.arena = &arena}); }) == expected);
    in_subtask([&] { CHECK(widths_seen({.arena = &arena}) == expected); });
  }
}

TEST_CASE("a blocked owner does not bring the subtasks of an arena onto spare threads") {
  tbb::task_arena arena(3);
  auto scope = ts::open({.arena = &arena});
  auto width = scope.fork(current_width);
  this_task::sleep_for(2ms);
  scope.join();
  CHECK(width.get() == 3);
}

TEST_CASE("a joiner does not take the subtasks of a descendant out of their arena") {
  tbb::task_arena arena(3);
  for (int round = 0; round != 10; ++round) {
    gate started;
    auto scope = ts::open();
    auto widths = scope.fork([&] {
      started.arrive();
      return widths_seen({.arena = &arena});
    });
    started.wait();
    scope.join();
    CHECK(widths.get() == std::vector(20, 3));
  }
}

TEST_CASE("a factory's thread does not run the subtasks of an arena that is above it and below") {
  tbb::task_arena arena(3);
  const auto below_a_thread = [&] {
    return std::get<0>(ts::all({.threads = ts::named_threads("outside")}, [&] {
      return ts::map(std::vector(8, 0), [&](int) { return widths_seen({.arena = &arena}); });
    }));
  };
  for (int round = 0; round != 5; ++round) {
    const auto [widths] = ts::all({.arena = &arena}, below_a_thread);
    CHECK(widths == std::vector(8, std::vector(20, 3)));
  }
}

TEST_CASE("values and cancellation and errors cross into an arena and back") {
  const ts::scoped_value<int> request;
  // The sleeper and the two joins above it may hold a slot each, and the failure needs one more.
  tbb::task_arena arena(4);
  sleepers slow;
  const auto visit = [&] {
    CHECK(request.get() == 7);
    sleep_in_scope(slow);
  };
  request.with(7, [&] {
    auto scope = ts::open({.threads = ts::named_threads("visitor")});
    scope.fork([&] { in_subtask(visit, {.arena = &arena}); });
    slow.wait_until_asleep();
    scope.fork([&] { in_subtask(throwing("inside"), {.arena = &arena}); });
    CHECK(errors_of(join_error(scope)) == "inside");
  });
  CHECK(slow.interrupted_by(cancel_reason::joiner));
}

TEST_CASE("an arena together with threads is refused") {
  tbb::task_arena arena(1);
  const ts::options both{.name = "torn", .arena = &arena, .threads = ts::named_threads("t")};
  check_says(thrown<std::invalid_argument>([&] { ts::open(both).join(); }), {"torn", "Leave one"});
  CHECK(ts::snapshot().empty());
}

TEST_CASE("subtasks use no more threads than global_control allows and its settings stay") {
  const auto settings = [] {
    return std::pair(thread_limit(),
                     tbb::global_control::active_value(tbb::global_control::thread_stack_size));
  };
  const auto before = settings();
  crowd running;
  ts::for_each(std::vector(100, 0), [&](int) {
    running.enter();
    std::this_thread::sleep_for(50us);
    running.leave();
  });
  CHECK(std::cmp_less_equal(running.peak(), thread_limit()));
  in_subtask([&] { ts::blocking([&] { CHECK(settings() == before); }); }, {.timeout = 1h});
}

TEST_CASE("a fork from another arena does not take the subtask there") {
  tbb::task_arena elsewhere(37);
  std::atomic<int> strays = 0;
  auto scope = ts::open({.any_task_may_fork = true});
  on_another_thread([&] {
    elsewhere.execute([&] {
      for (int index = 0; index != 20; ++index) {
        scope.fork([&] { strays += tbb::this_task_arena::max_concurrency() == 37 ? 1 : 0; });
        give_others_a_chance();
      }
    });
  });
  scope.join();
  CHECK(strays == 0);
}

TEST_CASE("a worker that helps a large scope still gets to the tasks enqueued in its arena" *
          needs_threads(2)) {
  tbb::task_arena(2, 1, tbb::task_arena::priority::high).execute([] {
    gate helping;
    gate queued;
    gate served;
    const std::thread::id owner = std::this_thread::get_id();
    std::atomic<int> run_meanwhile = 0;
    auto scope = ts::open();
    for (int index = 0; index != 200; ++index) {
      scope.fork([&] {
        if (served.is_open() || std::this_thread::get_id() == owner) return;
        helping.arrive();
        queued.hold();
        ++run_meanwhile;
        std::this_thread::sleep_for(1ms);  // longer than a time slice
      });
    }
    helping.hold();
    tbb::this_task_arena::enqueue([&] { served.arrive(); });
    queued.arrive();
    served.hold();
    scope.join();
    CHECK(run_meanwhile < 200);
  });
}

}  // namespace contract::arenas
