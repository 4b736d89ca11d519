// What holds for subtasks that another thread has taken, however it came by them.

#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <cfenv>
#include <tuple>

#include "prelude.hpp"

namespace contract::helping {

void spin_for(std::chrono::microseconds time) {
  for (const auto end = steady_clock::now() + time; steady_clock::now() < end;) {
  }
}

void meet(gate& all) {
  all.arrive();
  all.hold();
}

// Calls `fn` in an arena of that many threads. On a busy machine, only its
// priority gets workers out of the arenas of earlier tests.
template <std::invocable F>
void with_threads(int count, F fn) {
  tbb::task_arena(count, 1, tbb::task_arena::priority::high).execute(fn);
}

// Short subtasks teach a thief to take several at once. Then the first `count` of the same kind
// wait for each other, and the owner calls `before_join`.
template <std::invocable<const gate&> F>
void meet_after_short_subtasks(int count, F before_join) {
  constexpr int short_rounds = 100;
  gate all(count);
  for (int round = 0; round <= short_rounds; ++round) {
    const bool last = round == short_rounds;
    auto scope = ts::open();
    for (int index = 0; index != 16; ++index) {
      scope.fork([&all, meets = last && index < count] { meets ? meet(all) : spin_for(2us); });
    }
    if (last) before_join(all);
    scope.join();
  }
  CHECK(all.is_open());
}

TEST_CASE("a joiner takes back what waits in a thief's batch" * needs_threads(2)) {
  with_threads(
      2, [] { meet_after_short_subtasks(2, [](const gate& /*all*/) { give_others_a_chance(); }); });
}

TEST_CASE("a third thread gets work while the owner and a thief are busy" * needs_threads(3)) {
  with_threads(3, [] {
    const auto stay_busy = [](const gate& all) { all.hold(); };
    meet_after_short_subtasks(2, stay_busy);

    // A kind of subtask that is new to the thief is taken singly.
    gate both(2);
    auto scope = ts::open();
    for (int index = 0; index != 2; ++index) scope.fork([&] { meet(both); });
    stay_busy(both);
    scope.join();
  });
}

TEST_CASE("a helper runs a subtask in the rounding mode of its scope, and then restores its own" *
          needs_threads(2)) {
  with_threads(2, [] {
    gate taken;
    gate both(2);
    const auto rounding = [&] {
      meet(both);
      return std::fegetround();
    };
    std::fesetround(FE_UPWARD);
    auto scope = ts::open();
    std::fesetround(FE_TONEAREST);
    auto modes = scope.fork([&] {
      taken.arrive();
      return ts::all(rounding, rounding);
    });
    taken.hold();
    scope.join();
    CHECK(modes.get() == std::tuple(FE_UPWARD, FE_UPWARD));
    CHECK(std::fegetround() == FE_TONEAREST);
  });
}

TEST_CASE("a missing join is reported in a TBB task that an unwinding joiner helps with" *
          needs_threads(2)) {
  with_threads(2, [] {
    std::atomic<int> reports = 0;
    gate taken;
    gate both(2);
    const auto forget_to_join = [&] {
      meet(both);
      try {
        ts::open().fork([] {});
      } catch (const ts::state_error&) {
        ++reports;
      }
    };
    struct last_act {
      ~last_act() { scope.join(); }
      ts::scope<>& scope;
    };
    const auto unwind = [&] {
      auto scope = ts::open();
      scope.fork([&] {
        taken.arrive();
        tbb::parallel_invoke(forget_to_join, forget_to_join);
      });
      taken.hold();
      const last_act act{scope};
      throw planted_error("unwinding");
    };
    CHECK_THROWS_AS(unwind(), planted_error);
    CHECK(reports == 2);
  });
}

TEST_CASE("an owner does not wait for a thief's source while other subtasks are ready" *
          needs_threads(2)) {
  with_threads(2, [] {
    gate taken;
    gate last_has_run;
    std::atomic<int> runs = 0;
    auto scope = ts::open();
    auto source = scope.fork([&] {
      taken.arrive();
      last_has_run.hold();
    });
    taken.hold();
    for (int index = 0; index != 1000; ++index) scope.fork(counting(runs));
    for (int index = 0; index != 1000; ++index) scope.fork(ts::after(source), counting(runs));
    scope.fork([&] { last_has_run.arrive(); });
    scope.join();
    CHECK(runs == 2000);
  });
}

// After many short subtasks, an owner waits a moment for a source where it would otherwise park.
void run_many_subtasks() {
  auto scope = ts::open({.max_concurrency = 1});
  for (int count = 0; count != 4000; ++count) scope.fork([] {});
  scope.join();
}

struct cancel_at_first {
  bool on_complete(const ts::outcome<void>& /*ended*/) { return true; }
  void result() {}
};

// The source runs on a worker, and calls `last_step` just after the owner has begun to join.
template <class Joiner, std::invocable<ts::subtask<void>&> Step>
bool dependent_runs(Step last_step) {
  run_many_subtasks();
  gate started;
  gate joining;
  std::atomic<bool> ran = false;
  ts::subtask<void> dependent;
  auto scope = ts::open(Joiner{});
  auto source = scope.fork([&] {
    started.arrive();
    while (!joining.is_open()) std::this_thread::yield();
    spin_for(5us);
    last_step(dependent);
  });
  dependent = scope.fork(ts::after(source), [&] { ran = true; });
  while (!started.is_open()) std::this_thread::yield();
  joining.arrive();
  scope.join();
  return ran;
}

TEST_CASE("a dependent never runs if its source cancels it" * needs_threads(2)) {
  with_threads(2, [] {
    for (int round = 0; round != 10; ++round) {
      CHECK_FALSE(dependent_runs<ts::await_all>([](auto& dependent) { dependent.cancel(); }));
    }
  });
}

TEST_CASE("a dependent never runs if the end of its source cancels the scope" * needs_threads(2)) {
  with_threads(2, [] {
    for (int round = 0; round != 10; ++round) {
      CHECK_FALSE(dependent_runs<cancel_at_first>([](auto& /*dependent*/) {}));
    }
  });
}

TEST_CASE("without workers a TBB wait ends before another thread's scope has run out of subtasks") {
  const tbb::global_control alone(tbb::global_control::max_allowed_parallelism, 1);
  tbb::task_arena shared(2, 2);
  tbb::task_group group;
  tbb::task_handle unfinished = group.defer([] {});
  constexpr int forks = 200;
  gate forked;
  gate began;
  gate released;
  gate returned;
  std::atomic<int> runs = 0;
  std::jthread waiter([&] {
    forked.hold();
    shared.execute([&] { group.wait(); });
    CHECK(runs < forks);
    returned.arrive();
  });
  shared.execute([&] {
    auto scope = ts::open();
    for (int count = 0; count != forks; ++count) {
      scope.fork([&] {
        began.arrive();
        released.hold();
        spin_for(100us);
        ++runs;
      });
    }
    forked.arrive();
    // A portable build offers nothing without workers, so the waiter may never begin.
    for (int look = 0; look != 100 && !began.is_open(); ++look) give_others_a_chance();
    unfinished = {};
    released.arrive();
    returned.hold();
    scope.join();
  });
}

TEST_CASE("helpers that came from another arena for one scope get no subtask of the next" *
          needs_threads(5)) {
  tbb::task_arena other(4);
  std::atomic<int> astray = 0;
  const auto fork_eight = [](auto& scope, const auto& body) {
    for (int count = 0; count != 8; ++count) scope.fork(body);
  };
  tbb::task_arena(2).execute([&] {
    // As many rounds as fit: it takes a worker that lingers at the right moment.
    for (const auto end = steady_clock::now() + 100ms; steady_clock::now() < end;) {
      std::atomic<int> runs = 0;
      auto first = ts::open();
      other.execute([&] {
        fork_eight(first, [&] {
          spin_for(2us);
          std::this_thread::yield();
          ++runs;
        });
      });
      for (int look = 0; look != 1000 && runs <= 4 && steady_clock::now() < end; ++look)
        std::this_thread::yield();
      first.join();
      first.close();
      auto second = ts::open();
      fork_eight(second, [&] {
        if (tbb::this_task_arena::max_concurrency() != 2) ++astray;
        spin_for(2us);
      });
      second.join();
    }
  });
  CHECK(astray == 0);
}

TEST_CASE("an owner in a TBB wait goes on stealing while its own subtask is queued" *
          needs_threads(2)) {
  with_threads(2, [] {
    tbb::task_group worker;
    tbb::task_group awaited;
    gate spawned;
    gate released;
    worker.run([&] {
      awaited.run([] {});
      spawned.arrive();
      released.hold();
    });
    spawned.hold();
    auto scope = ts::open();
    scope.fork([] {});
    awaited.wait();
    CHECK_FALSE(released.is_open());
    released.arrive();
    scope.join();
    worker.wait();
  });
}

TEST_CASE("a fork from an arena without workers does not keep later ones from them" *
          needs_threads(2)) {
  gate ran;
  on_another_thread([&] {
    auto own = ts::open();
    tbb::task_arena(1).execute([&] { own.fork([] {}); });
    own.fork([&] { ran.arrive(); });
    ran.hold();
    CHECK(ran.is_open());
    own.join();
  });
}

// Forks subtasks that last longer than a thief's time slice, and stays busy until all have run.
void leave_to_others(int count) {
  gate all_ran(count);
  auto scope = ts::open();
  for (int index = 0; index != count; ++index) {
    scope.fork([&] {
      give_others_a_chance();
      all_ran.arrive();
    });
  }
  all_ran.hold();
  CHECK(all_ran.is_open());
  scope.join();
}

TEST_CASE("a worker that idles in a nested wait keeps helping a busy owner" * needs_threads(2)) {
  with_threads(2, [] {
    tbb::task_group worker;
    tbb::task_group outer;
    tbb::task_group inner;
    tbb::task_handle outer_unfinished = outer.defer([] {});
    tbb::task_handle inner_unfinished = inner.defer([] {});
    gate in_outer;
    gate in_inner;
    worker.run([&] {
      in_outer.arrive();
      outer.wait();
    });
    in_outer.hold();
    leave_to_others(1);  // a thread knows that a wait is nested once it has helped from outside it
    outer.run([&] {
      in_inner.arrive();
      inner.wait();
    });
    in_inner.hold();
    leave_to_others(5);
    inner_unfinished = {};
    outer_unfinished = {};
    worker.wait();
  });
}

}  // namespace contract::helping
