// What holds for subtasks that another thread has taken, however it came by them.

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

// Calls `fn` in an arena of that many threads, if there are so many.
template <std::invocable F>
void with_threads(int count, F fn) {
  if (thread_limit() >= static_cast<std::size_t>(count)) tbb::task_arena(count).execute(fn);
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

TEST_CASE("a joiner takes back what waits in a thief's batch") {
  with_threads(
      2, [] { meet_after_short_subtasks(2, [](const gate& /*all*/) { give_others_a_chance(); }); });
}

TEST_CASE("a third thread gets work while the owner and a thief are busy") {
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

TEST_CASE("a helper runs a subtask in the rounding mode of its scope, and then restores its own") {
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

TEST_CASE("an owner does not wait for a thief's source while other subtasks are ready") {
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

TEST_CASE(
    "a subtask that its source cancels never runs, though its owner was waiting to start it") {
  with_threads(2, [] {
    std::atomic<int> runs = 0;
    for (int round = 0; round != 10; ++round) {
      gate taken;
      std::atomic<bool> is_next = false;
      ts::subtask<int> dependent;
      auto scope = ts::open();
      auto source = scope.fork([&] {
        taken.arrive();
        while (!is_next) std::this_thread::yield();
        spin_for(3us);
        round % 2 == 0 ? dependent.cancel() : scope.cancel();
      });
      taken.hold();
      for (int index = 0; index != 4000; ++index) scope.fork([] {});
      scope.fork([&] { is_next = true; });
      dependent = scope.fork(ts::after(source), counting(runs));
      scope.join();
    }
    CHECK(runs == 0);
  });
}

TEST_CASE("without workers a thread in a TBB wait helps, but only until its own group is done") {
  if (thread_limit() != 1) return;
  tbb::task_arena arena(2, 2);
  tbb::task_group group;
  tbb::task_handle unfinished = group.defer([] {});
  gate forked;
  std::atomic<int> runs = 0;
  std::atomic<bool> has_returned = false;
  const std::jthread waiter([&] {
    forked.hold();
    arena.execute([&] { group.wait(); });
    has_returned = true;
  });
  constexpr int count = 1000;
  constexpr int helped = 3;
  gate released;
  arena.execute([&] {
    auto scope = ts::open();
    for (int index = 0; index != count; ++index) {
      scope.fork([&] {
        if (++runs == helped) released.hold();
        if (!has_returned) give_others_a_chance();
      });
    }
    forked.arrive();
    hold_until([&] { return runs == helped; });
    unfinished = {};
    released.arrive();
    hold_until([&] { return has_returned.load(); });
    CHECK(runs < count);
    scope.join();
  });
}

}  // namespace contract::helping
