// How arenas are told apart, entered and left.

#include <doctest/doctest.h>
#include <oneapi/tbb/global_control.h>

#include <memory>

#include "tbb_settings.hpp"

namespace assumptions {

TEST_CASE("a seat stands for one slot of one arena, however deep the tasks on it are") {
  tbb::task_arena home = workerless_arena();
  tbb::task_arena other = workerless_arena();
  home.execute([&] {
    const bridge::seat mine = bridge::current_seat();
    CHECK(mine != nullptr);
    in_new_group([&] { CHECK(bridge::current_seat() == mine); });
    home.execute([&] { CHECK(bridge::current_seat() == mine); });
    other.execute([&] { CHECK(bridge::current_seat() != mine); });
    on_new_thread([&] { home.execute([&] { CHECK(bridge::current_seat() != mine); }); });
    CHECK(bridge::current_seat() == mine);
  });
}

TEST_CASE("an observer hears at once of a thread that is in its arena, and of no other") {
  tbb::task_arena home = workerless_arena();
  tbb::task_arena other = workerless_arena();
  CHECK_FALSE(engine::is_inside(home));
  home.execute([&] {
    CHECK(engine::is_inside(home));
    other.execute([&] { CHECK_FALSE(engine::is_inside(home)); });
  });
}

TEST_CASE("an observer that is set from outside hears of a thread when it steals") {
  tbb::task_arena arena = workerless_arena();
  arena.execute([&] {
    tbb::task_group group;
    const engine::steal_detector detector;
    group.run([] {});
    group.wait();
    CHECK_FALSE(detector.has_stolen());
    on_new_thread([&] { arena.execute([&] { group.run([] {}); }); });
    group.wait();
    CHECK(detector.has_stolen());
  });
}

TEST_CASE("an attached arena keeps the real one alive") {
  auto original = std::make_unique<tbb::task_arena>(3, 3);
  std::unique_ptr<tbb::task_arena> kept;
  original->execute([&] { kept = std::make_unique<tbb::task_arena>(tbb::attach{}); });
  CHECK(bridge::identity_of(*kept) == bridge::identity_of(*original));
  CHECK(bridge::identity_of(*kept) != nullptr);
  original.reset();
  CHECK(kept->execute(tbb::this_task_arena::max_concurrency) == 3);
  CHECK_FALSE(engine::admits_workers(kept.get()));
}

TEST_CASE("an observer stops observing when its arena is freed") {
  auto arena = std::make_unique<tbb::task_arena>(2, 2);
  tbb::task_scheduler_observer observer(*arena);
  observer.observe(true);
  CHECK(observer.is_observing());
  arena.reset();
  CHECK_FALSE(observer.is_observing());
}

TEST_CASE("a thread can run what it left in an arena without waiting for any of its groups") {
  const tbb::global_control none(tbb::global_control::max_allowed_parallelism, 1);
  tbb::task_arena arena = workerless_arena();
  tbb::task_group group;
  int runs = 0;
  arena.execute([&] {
    group.run([&] { ++runs; });
    bridge::isolate(42, [&] { group.run([&] { ++runs; }); });
  });
  bridge::run_leftover_tasks(arena);
  CHECK(runs == 2);
  group.wait();
}

TEST_CASE("enqueue() starts a worker even where none is allowed") {
  const tbb::global_control none(tbb::global_control::max_allowed_parallelism, 1);
  CHECK_FALSE(engine::admits_workers());
  CHECK(on_worker([] { return true; }));
}

}  // namespace assumptions
