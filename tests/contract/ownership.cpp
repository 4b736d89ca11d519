// Who may fork, join and close.

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_group.h>

#include "prelude.hpp"

namespace contract::ownership {

template <class Joiner>
void check_all_refused(ts::scope<Joiner>& scope, const char* caller) {
  using error = ts::wrong_owner_error;
  check_says(thrown<error>([&] { scope.fork(returning(0)); }), {"checkout", "fork()", caller});
  check_says(join_error<error>(scope), {"checkout", "join()", caller, "cancel()"});
  check_says(thrown<error>([&] { scope.close(); }), {"checkout", "close()", caller, "cancel()"});
  CHECK_THROWS_AS(scope.join_until(steady_clock::now()), error);
  CHECK_FALSE(scope.is_cancelled());
}

TEST_CASE("another thread may not fork or join or close and its attempts change nothing") {
  auto scope = ts::open({.name = "checkout"});
  auto price = scope.fork(returning(3));
  on_another_thread([&] { check_all_refused(scope, "another thread"); });
  scope.join();
  CHECK(price.get() == 3);
}

TEST_CASE("a subtask and its descendants may not fork or join or close its scope") {
  auto scope = ts::open({.name = "checkout"});
  scope.fork([&] {
    check_all_refused(scope, "its own subtasks");
    in_subtask([&] { check_all_refused(scope, "its own subtasks"); });
    check_says(thrown<ts::wrong_owner_error>([&] { scope.fork(returning(0)); }),
               {"nested scope", "any_task_may_fork"});
  });
  scope.join();
}

TEST_CASE("a subtask of a later scope of the same owner is not the owner") {
  auto scope = ts::open({.name = "checkout"});
  in_subtask([&] { check_all_refused(scope, "another t"); });
  scope.join();
}

struct meddler {
  bool on_fork(std::size_t /*index*/) { return meddle(); }
  bool on_complete(const ts::outcome<void>& /*ended*/) { return meddle(); }
  [[nodiscard]] int result() const { return calls; }
  bool meddle() {
    check_all_refused(**own, "hooks");
    ++calls;
    return false;
  }
  ts::scope<meddler>** own;
  int calls = 0;
};

TEST_CASE("a hook may not fork or join or close even where any task may fork") {
  for (const bool any_task : {false, true}) {
    ts::scope<meddler>* own = nullptr;
    auto scope = ts::open(meddler{&own}, {.name = "checkout", .any_task_may_fork = any_task});
    own = &scope;
    scope.fork(returning(1));
    CHECK(scope.join() == 2);
  }
}

TEST_CASE("a TBB task that the owner waits for is not the owner") {
  auto scope = ts::open({.name = "checkout"});
  tbb::task_group group;
  group.run([&] { check_all_refused(scope, "another t"); });
  group.wait();
  scope.join();
}

TEST_CASE("a refused fork destroys its callable without running it") {
  lifetime callable;
  std::atomic<int> runs = 0;
  auto scope = ts::open();
  const auto fork = [&] { scope.fork([&runs, token = callable.token()] { ++runs; }); };
  on_another_thread([&] { CHECK_THROWS_AS(fork(), ts::wrong_owner_error); });
  scope.join();
  CHECK_THROWS_AS(fork(), ts::state_error);
  CHECK(callable.alive() == 0);
  CHECK(runs == 0);
}

TEST_CASE("any thread may cancel a scope and ask about it") {
  auto scope = ts::open();
  on_another_thread([&] {
    const std::stop_token token = scope.stop_token();
    CHECK_FALSE(scope.is_cancelled());
    CHECK_FALSE(token.stop_requested());
    scope.cancel();
    CHECK(token.stop_requested());
  });
  scope.join();
  CHECK(scope.is_cancelled());
  scope.close();
  CHECK(scope.is_cancelled());
  CHECK(scope.stop_token().stop_requested());
}

void fork_tree(ts::scope<>& scope, std::atomic<int>& leaves, int depth) {
  if (depth == 0) {
    ++leaves;
    return;
  }
  for (int child = 0; child != 2; ++child) {
    scope.fork([&, depth] { fork_tree(scope, leaves, depth - 1); });
  }
}

TEST_CASE("with any_task_may_fork join waits for all that subtasks fork") {
  std::atomic<int> leaves = 0;
  auto scope = ts::open({.any_task_may_fork = true});
  fork_tree(scope, leaves, 10);
  scope.join();
  CHECK(leaves == 1024);
}

TEST_CASE("with any_task_may_fork descendants and TBB tasks fork too and each gets its own index") {
  auto scope = ts::open(ts::all_successful<int>{}, {.any_task_may_fork = true});
  const auto fork_many = [&] { tbb::parallel_for(0, 100, [&](int) { scope.fork(returning(1)); }); };
  scope.fork([&] {
    in_subtask(fork_many);
    return 1;
  });
  fork_many();
  CHECK(scope.join() == std::vector(201, 1));
}

TEST_CASE("work forked by a descendant belongs to the scope that it was forked on") {
  gate inner_closed;
  ts::subtask<int> survivor;
  auto scope = ts::open({.any_task_may_fork = true});
  scope.fork([&] {
    in_cancelled_subtask([&] { survivor = scope.fork(returning_after(inner_closed, 5)); });
    inner_closed.arrive();
  });
  scope.join();
  CHECK(survivor.get() == 5);
}

TEST_CASE("any_task_may_fork does not let a subtask join or close") {
  auto scope = ts::open({.any_task_may_fork = true});
  scope.fork([&] {
    CHECK_THROWS_AS(scope.join(), ts::wrong_owner_error);
    CHECK_THROWS_AS(scope.close(), ts::wrong_owner_error);
  });
  scope.join();
}

TEST_CASE("the owner is still the owner inside within and with and shielded and blocking") {
  const ts::scoped_value<int> unrelated;
  const auto use_through = [](auto call, bool may_fork) {
    auto scope = ts::open();
    auto result =
        may_fork ? call([&] { return scope.fork(returning(1)); }) : scope.fork(returning(1));
    call([&] {
      scope.join();
      scope.close();
    });
    CHECK(result.get() == 1);
    CHECK(ts::snapshot().empty());
  };
  use_through([](auto fn) { return ts::within({.timeout = 1h}, fn); }, true);
  use_through([](auto fn) { return ts::shielded(fn); }, true);
  use_through([](auto fn) { return ts::blocking(fn); }, true);
  use_through([&](auto fn) { return unrelated.with(1, fn); }, false);
}

TEST_CASE("a search that forks on its own scope goes deep, so its queue stays short") {
  constexpr int depth = 14;
  crowd queued;
  std::atomic<int> leaves = 0;
  auto scope = ts::open({.any_task_may_fork = true});
  const auto visit = [&](const auto& self, int level) -> void {
    queued.enter();
    scope.fork([&, level] {
      queued.leave();
      if (level == depth) ++leaves;
      for (int child = 0; child != 2 && level != depth; ++child) self(self, level + 1);
    });
  };
  visit(visit, 0);
  scope.join();
  CHECK(leaves == 1 << depth);
  CHECK(std::cmp_less_equal(queued.peak(), thread_limit() * 4 * depth));
}

}  // namespace contract::ownership
