// What holds for subtasks that another thread has taken, however it came by them.

#include <oneapi/tbb/task_arena.h>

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

}  // namespace contract::helping
