// Deep nesting works, and runaway nesting is an error and not a crash, on every kind of thread.

#include <doctest/doctest.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <cstddef>
#include <functional>
#include <future>
#include <limits>
#include <taskscope/taskscope.hpp>
#include <utility>

namespace limits {
namespace {

namespace ts = taskscope;

constexpr int endless = std::numeric_limits<int>::max();

// Each of these returns the number of levels that it went down.

int nest_scopes(int levels) {
  if (levels == 0) return 0;
  auto scope = ts::open();
  const auto below = scope.fork([levels] { return nest_scopes(levels - 1); });
  scope.join_or([](const ts::failed_error& failure) { failure.rethrow_cause(); });
  return below.get() + 1;
}

int nest_forms(int levels) {
  return levels == 0 ? 0 : ts::any([levels] { return nest_forms(levels - 1); }) + 1;
}

int nest_calls(int levels) {
  return levels == 0 ? 0 : ts::within([levels] { return nest_calls(levels - 1); }) + 1;
}

int nest_algorithms(int levels) {
  int below = -1;
  const auto descend = [&](int /*index*/) { below = nest_algorithms(levels - 1); };
  if (levels != 0) ts::all([&] { tbb::parallel_for(0, 1, ts::inherit(descend)); });
  return below + 1;
}

void check_runaway_nesting() {
  for (const auto nest : {nest_scopes, nest_forms, nest_calls, nest_algorithms}) {
    CHECK_THROWS_AS(nest(endless), ts::nesting_error);
    CHECK(nest(2) == 2);
  }
}

void check_default_stack() {
  for (const auto nest : {nest_scopes, nest_forms, nest_calls}) CHECK(nest(1000) == 1000);
  check_runaway_nesting();
}

// Runs `check` on the thread that `start` gives it to, while this one waits outside the library.
template <class Start>
void run_elsewhere(void (*check)(), Start start) {
  std::packaged_task<void()> task(check);
  std::future<void> done = task.get_future();
  start([&task] { std::packaged_task<void()>(std::move(task))(); }, [&done] { done.get(); });
}

TEST_CASE("on the main thread 1,000 levels work, and runaway nesting gives nesting_error") {
  check_default_stack();
}

TEST_CASE("on a TBB worker 1,000 levels work, and runaway nesting gives nesting_error") {
  // enqueue() brings a worker even where none is allowed.
  tbb::task_arena arena(1, 1, tbb::task_arena::priority::high);
  run_elsewhere(check_default_stack, [&](auto task, auto wait) {
    arena.enqueue(task);
    wait();
  });
}

TEST_CASE("on a spare thread 1,000 levels work, and runaway nesting gives nesting_error") {
  // With no room for a worker, only a spare thread can take the subtask.
  tbb::task_arena(1).execute([] {
    run_elsewhere(check_default_stack, [](auto task, auto wait) {
      auto scope = ts::open();
      scope.fork(task);
      ts::blocking(wait);
      scope.join();
    });
  });
}

void run_on_small_stack(std::size_t kibibytes, std::function<void()> fn) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, kibibytes * 1024) == 0);
  const auto run = [](void* target) -> void* {
    (*static_cast<std::function<void()>*>(target))();
    return nullptr;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, run, &fn) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_CASE("on a thread with a small stack, runaway nesting gives nesting_error") {
  for (const std::size_t kibibytes : {64U, 128U, 512U}) {
    run_on_small_stack(kibibytes, check_runaway_nesting);
  }
}

TEST_CASE("a thread with a small stack can cancel a tree that is far deeper") {
  bool reached_the_bottom = false;
  auto root = ts::open();
  std::function<void(int)> descend = [&](int levels) {
    if (levels == 0) {
      run_on_small_stack(64, [&] { root.cancel(); });
      reached_the_bottom = ts::this_task::is_cancelled();
    } else {
      ts::inherit([&] { ts::within([&] { descend(levels - 1); }); })();
    }
  };
  root.fork([&] { descend(800); });
  root.join();
  CHECK(reached_the_bottom);
}

}  // namespace
}  // namespace limits
