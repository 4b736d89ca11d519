// options::arena, when slots are scarce.

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include "prelude.hpp"

namespace contract::full_arenas {

// Threads that take all the slots of an arena.
class strangers {
 public:
  enum class known : bool { no, to_a_scope };

  explicit strangers(tbb::task_arena& arena, known reference = known::to_a_scope)
      : inside_(arena.max_concurrency()) {
    while (std::ssize(threads_) != arena.max_concurrency()) {
      threads_.emplace_back([&, reference] {
        arena.execute([&] {
          const auto scope = ts::open({.arena = reference == known::no ? nullptr : &arena});
          inside_.arrive();
          dismissed_.hold();
        });
      });
    }
    inside_.hold();
  }
  strangers(const strangers&) = delete;
  ~strangers() { dismissed_.arrive(); }

 private:
  gate inside_;
  gate dismissed_;
  std::vector<std::jthread> threads_;
};

// The subtask starts before the owner joins, if there is a thread for it.
template <std::invocable F>
void run_in(tbb::task_arena& arena, F fn) {
  auto scope = ts::open({.arena = &arena});
  scope.fork(fn);
  std::this_thread::sleep_for(200us);
  scope.join();
}

TEST_CASE("work may come back to an arena whose only slot its ancestor has") {
  tbb::task_arena first(1);
  tbb::task_arena second(2);
  int leaves = 0;
  const auto leaf = [&] {
    CHECK(tbb::this_task_arena::max_concurrency() == 1);
    ++leaves;
  };
  for (int round = 0; round != 10; ++round) {
    run_in(first, [&] { run_in(first, leaf); });
    run_in(first, [&] { run_in(second, [&] { run_in(first, leaf); }); });
    first.execute([&] { run_in(first, leaf); });
  }
  CHECK(leaves == 30);
}

TEST_CASE("a cancelled scope does not wait for a slot") {
  tbb::task_arena arena(2);
  const strangers others(arena);
  std::atomic<int> runs = 0;
  auto scope = ts::open({.arena = &arena});
  scope.fork(counting(runs));
  SUBCASE("at its deadline") {
    thrown<ts::timeout_error>([&] { scope.join_until(steady_clock::now() + 10ms); });
  }
  SUBCASE("after cancel() from another thread") {
    const std::jthread canceller([&] {
      give_others_a_chance();
      scope.cancel();
    });
    scope.join();
  }
  SUBCASE("as it closes") { scope.close(); }
  CHECK(runs == 0);
}

TEST_CASE("a scope that found its arena full runs once there is a slot") {
  tbb::task_arena arena(2);
  std::optional<strangers> others;
  SUBCASE("with a reference") { others.emplace(arena); }
  SUBCASE("without") { others.emplace(arena, strangers::known::no); }
  auto scope = ts::open({.arena = &arena});
  auto width = scope.fork(tbb::this_task_arena::max_concurrency);
  others.reset();
  scope.join();
  CHECK(width.get() == 2);
}

TEST_CASE("a joiner with nothing to run leaves its slot to others" * needs_threads(2)) {
  tbb::task_arena arena(2, 1, tbb::task_arena::priority::high);
  gate started;
  gate released;
  const std::jthread first_request([&] {
    auto scope = ts::open({.arena = &arena});
    scope.fork([&] {
      started.arrive();
      released.wait();
    });
    started.hold();
    scope.join();
  });
  started.hold();
  give_others_a_chance();
  ts::all({.arena = &arena}, [&] { released.arrive(); });
  CHECK(released.is_open());
}

TEST_CASE("a scope keeps its arena alive") {
  auto arena = std::make_unique<tbb::task_arena>(3);
  auto scope = ts::open({.arena = arena.get()});
  auto early = scope.fork(tbb::this_task_arena::max_concurrency);
  arena.reset();
  auto late = scope.fork(tbb::this_task_arena::max_concurrency);
  scope.join();
  CHECK(early.get() == 3);
  CHECK(late.get() == 3);
}

// Leaves a thread waiting for a slot.
void time_out_in(tbb::task_arena& arena) {
  thrown<ts::timeout_error>([&] { ts::all({.timeout = 1ms, .arena = &arena}, [] {}); });
}

TEST_CASE("an arena may be destroyed right after a scope that never got in") {
  for (int round = 0; round != 20; ++round) {
    tbb::task_arena arena(2);
    const strangers others(arena);
    time_out_in(arena);
  }
}

TEST_CASE("a cancelled scope does not wait for the tasks that are queued in its arena") {
  tbb::task_arena arena(2);
  std::optional<strangers> others(std::in_place, arena);
  gate closed;
  gate ended(2);
  for (int index = 0; index != 2; ++index) {
    arena.enqueue([&] {
      while (!closed.is_open()) std::this_thread::yield();
      ended.arrive();
    });
  }
  {
    auto scope = ts::open({.arena = &arena});
    scope.fork([] {});
    const std::jthread canceller([&] {
      give_others_a_chance();
      others.reset();
      give_others_a_chance();
      scope.cancel();
    });
    scope.join();
  }
  closed.arrive();
  ended.hold();
  CHECK(ended.is_open());
}

TEST_CASE("without a reference to its full arena, join ends on time and close waits") {
  tbb::task_arena arena(2);
  std::optional<strangers> others(std::in_place, arena, strangers::known::no);
  auto scope = ts::open({.timeout = 1ms, .arena = &arena});
  scope.fork([] {});
  join_error<ts::timeout_error>(scope);
  std::atomic<bool> dismissed = false;
  const std::jthread host([&] {
    give_others_a_chance();
    dismissed = true;
    others.reset();
  });
  scope.close();
  CHECK(dismissed);
}

TEST_CASE("a join that a full arena moves to another thread is refused, with the way out") {
  tbb::task_arena arena(2, 2);
  tbb::task_group busy;
  tbb::task_handle unfinished = busy.defer([] {});
  gate inside(2);
  const auto occupy = [&] {
    arena.execute([&] {
      inside.arrive();
      busy.wait();
    });
  };
  const std::jthread first(occupy);
  const std::jthread second(occupy);
  inside.hold();
  auto scope = ts::open();
  scope.fork([] {});
  check_says(thrown<ts::wrong_owner_error>([&] { arena.execute([&] { scope.join(); }); }),
             {"task_arena::execute()", "full arena", "options.arena"});
  scope.join();
  unfinished = {};
}

}  // namespace contract::full_arenas
