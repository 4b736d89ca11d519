// What subtasks can count on when they run on spare threads.

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <array>
#include <ranges>

#include "prelude.hpp"

namespace contract::spare_threads {

// Calls `fn` in more subtasks than there are threads, once all have started.
template <std::invocable F>
void on_spare_threads(F fn) {
  const int count = static_cast<int>(thread_limit()) + 3;
  gate together(count);
  ts::for_each(std::views::iota(0, count), [&](int /*index*/) {
    together.arrive_and_wait();
    fn();
  });
}

TEST_CASE("a spare thread sees the width of its scope's arena") {
  for (const int width : {1, 3, 5}) {
    tbb::task_arena(width).execute([&] {
      on_spare_threads([&] { CHECK(tbb::this_task_arena::max_concurrency() == width); });
    });
  }
}

TEST_CASE("TBB tasks that spare threads spawn and leave are run") {
  tbb::task_group later;
  std::atomic<int> missing = 0;
  on_spare_threads([&] {
    ++missing;
    later.run([&] { --missing; });
  });
  later.wait();
  CHECK(missing == 0);
}

TEST_CASE("join does not wait for TBB tasks that spare threads have left") {
  tbb::task_group later;
  gate joined;
  gate spawned;
  const auto owner = std::this_thread::get_id();
  tbb::task_arena(1).execute([&] {
    ts::all([&] { spawned.wait(); },
            [&] {
              CHECK(std::this_thread::get_id() != owner);
              later.run([&] { joined.hold(); });
              spawned.arrive();
            });
  });
  joined.arrive();
  later.wait();
}

TEST_CASE("a task that is held back for a core goes on if those that have one wait for it") {
  const int count = static_cast<int>(thread_limit()) + 3;
  gate all_awake(count);
  on_spare_threads([&] {
    all_awake.arrive();
    all_awake.hold();
  });
  CHECK(all_awake.is_open());
}

TEST_CASE("waits on a spare thread overlap though the thread that it stood in for is busy again") {
  tbb::task_arena(1).execute([] {
    gate started;
    gate owner_is_busy;
    gate all(3);
    auto scope = ts::open();
    scope.fork([&] {
      started.arrive();
      owner_is_busy.hold();
      ts::for_each(std::views::iota(0, 3), [&](int /*index*/) { all.arrive_and_wait(); });
    });
    started.wait();
    owner_is_busy.arrive();
    all.hold();
    CHECK(all.is_open());
    scope.join();
  });
}

TEST_CASE("in an arena of its own no two subtasks share a thread index, though some wait") {
  tbb::task_arena arena(3);
  std::array<std::atomic<int>, 3> users{};
  ts::for_each({.arena = &arena}, std::views::iota(0, 12), [&](int /*index*/) {
    auto& mine = users.at(static_cast<std::size_t>(tbb::this_task_arena::current_thread_index()));
    CHECK(++mine == 1);
    this_task::sleep_for(1ms);
    --mine;
  });
}

}  // namespace contract::spare_threads
