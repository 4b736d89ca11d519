// When and where the hooks of a user's joiner run.

#include <oneapi/tbb/parallel_for.h>

#include <functional>

#include "prelude.hpp"

namespace contract::hooks {

using outcome = ts::outcome<int>;

// A joiner whose hooks each test fills in.
struct scripted {
  using value_type = int;
  [[nodiscard]] bool on_fork(std::size_t index) const { return forked && forked(index); }
  [[nodiscard]] bool on_complete(const outcome& ended) const {
    return completed && completed(ended);
  }
  [[nodiscard]] int result() const { return answer ? answer() : 0; }
  [[nodiscard]] int on_timeout() const { return late ? late() : -1; }

  std::function<bool(std::size_t)> forked = nullptr;
  std::function<bool(const outcome&)> completed = nullptr;
  std::function<int()> answer = nullptr;
  std::function<int()> late = nullptr;
};

TEST_CASE("on_fork hears every index even after it has cancelled the scope") {
  std::vector<std::size_t> indices;
  std::atomic<int> runs = 0;
  auto scope = ts::open(scripted{.forked = [&](std::size_t index) {
    indices.push_back(index);
    return index == 0;
  }});
  for (int index = 0; index != 3; ++index) CHECK(scope.fork(counting(runs)).state() == unavailable);
  CHECK(scope.join() == 0);
  CHECK(indices == std::vector<std::size_t>{0, 1, 2});
  CHECK(runs == 0);
  CHECK(scope.is_cancelled());
}

TEST_CASE("on_complete runs once for each subtask on the thread that ran it") {
  std::vector<std::thread::id> ran_on(2000);
  std::vector<int> calls_there(ran_on.size());
  auto scope = ts::open(scripted{.completed = [&](const outcome& ended) {
    calls_there[ended.index()] += ran_on[ended.index()] == std::this_thread::get_id() ? 1 : 100;
    return false;
  }});
  for (auto& id : ran_on) {
    scope.fork([&id] {
      id = std::this_thread::get_id();
      return 0;
    });
  }
  scope.join();
  CHECK(calls_there == std::vector(ran_on.size(), 1));
}

TEST_CASE("on_complete hears of subtasks that were cancelled alone or skipped") {
  std::vector<int> heard_unavailable(3);
  gate started;
  auto scope = ts::open(scripted{.completed =
                                     [&](const outcome& ended) {
                                       heard_unavailable[ended.index()] +=
                                           ended.state() == unavailable ? 1 : 9;
                                       return false;
                                     }},
                        {.max_concurrency = 1});
  auto running = scope.fork(outlasting(started));
  auto queued = scope.fork(returning(1));
  scope.fork(ts::after(queued), returning(2));
  started.wait();
  queued.cancel();
  running.cancel();
  scope.join();
  CHECK(heard_unavailable == std::vector{1, 1, 1});
}

TEST_CASE("a handle shows success or failure exactly when the joiner was told so") {
  for (int round = 0; round != 100; ++round) {
    std::vector<ts::subtask_state> told(24, unavailable);
    std::vector<ts::subtask<void>> handles;
    int calls = 0;
    auto scope = ts::open(scripted{.completed = [&](const outcome& ended) {
      told[ended.index()] = ended.state();
      return ++calls == 10;
    }});
    while (handles.size() != told.size()) {
      handles.push_back(handles.size() % 3 == 0 ? scope.fork(throwing("some"))
                                                : scope.fork(returning(1)));
    }
    scope.join();
    std::vector<ts::subtask_state> shown;
    shown.reserve(handles.size());
    for (const auto& handle : handles) shown.push_back(handle.state());
    CHECK(calls == 10);
    CHECK(shown == told);
  }
}

TEST_CASE("hooks run one at a time even when they block") {
  crowd inside;
  const auto hook = [&](const auto& /*argument*/) {
    inside.enter();
    this_task::sleep_for(20us);
    inside.leave();
    return false;
  };
  auto scope = ts::open(scripted{.forked = hook, .completed = hook});
  for (int index = 0; index != 50; ++index) scope.fork(returning(index));
  scope.join();
  CHECK(inside.peak() == 1);
}

struct overlapping {
  static constexpr bool concurrent = true;
  [[nodiscard]] bool on_complete(const ts::outcome<void>& /*ended*/) const {
    both->arrive_and_wait();
    return false;
  }
  [[nodiscard]] bool result() const { return both->is_open(); }
  gate* both;
};

TEST_CASE("the hooks of a concurrent joiner may overlap") {
  gate both(2);
  auto scope = ts::open(overlapping{&both});
  scope.fork(returning(1));
  scope.fork(returning(2));
  CHECK(scope.join());
}

TEST_CASE("hooks see the scoped values of open and not those of whoever calls them") {
  const ts::scoped_value<int> request;
  journal seen;
  const auto hook = [&](const auto& /*argument*/) {
    seen.note(std::to_string(request.get()));
    return false;
  };
  request.with(1, [&] {
    auto scope = ts::open(scripted{.forked = hook, .completed = hook}, {.any_task_may_fork = true});
    scope.fork([&] {
      request.with(2, [&] { scope.fork(returning(0)); });
      return 0;
    });
    request.with(3, [&] { scope.join(); });
  });
  CHECK(seen.text() == "1 1 1 1");
}

TEST_CASE(
    "a hook that cancels its scope can still open scopes and run TBB algorithms to their end") {
  std::atomic<int> steps = 0;
  ts::scope<scripted>* own = nullptr;
  const auto hook = [&](const auto& /*argument*/) {
    own->cancel();
    tbb::parallel_for(0, 1000, [&](int) { ++steps; });
    in_subtask(counting(steps));
    this_task::sleep_for(1us);
    return false;
  };
  scripted joiner;
  SUBCASE("on_fork") { joiner.forked = hook; }
  SUBCASE("on_complete") { joiner.completed = hook; }
  auto scope = ts::open(joiner);
  own = &scope;
  scope.fork(returning(1));
  scope.join();
  CHECK(steps == 1001);
  CHECK(scope.is_cancelled());
}

TEST_CASE("the hook for a cancelled subtask is not cancelled itself") {
  gate started;
  std::atomic<int> runs = 0;
  auto scope = ts::open(scripted{.completed = [&](const outcome&) {
    in_subtask(counting(runs));
    return false;
  }});
  auto unwanted = scope.fork(outlasting(started));
  started.wait();
  unwanted.cancel();
  scope.join();
  CHECK(runs == 1);
}

TEST_CASE("an exception from on_fork leaves fork and nothing is forked") {
  lifetime callable;
  std::vector<std::size_t> indices;
  auto scope = ts::open(scripted{.forked = [&](std::size_t index) {
    indices.push_back(index);
    if (indices.size() == 1) throw planted_error("refused");
    return false;
  }});
  CHECK_THROWS_AS(scope.fork([token = callable.token()]() -> int { throw planted_error("ran"); }),
                  planted_error);
  CHECK(callable.alive() == 0);
  auto next = scope.fork(returning(1));
  scope.join();
  CHECK(next.state() == success);
  CHECK(indices == std::vector<std::size_t>{0, 0});
}

TEST_CASE("an exception from on_complete cancels the scope and comes before other failures") {
  sleepers slow;
  auto scope = ts::open(scripted{.completed = [](const outcome& ended) {
    return ended.state() == success ? throw planted_error("hook") : false;
  }});
  scope.fork(slow.task());
  slow.wait_until_asleep();
  wait_for_result(scope.fork(throwing("subtask")));
  scope.fork(returning(1));
  CHECK(errors_of(join_error(scope)) == "hook subtask");
  CHECK(slow.all_interrupted());
}

TEST_CASE("an exception from on_complete is the cause even if the scope was interrupted first") {
  std::stop_source stop;
  gate in_hook;
  gate interrupted;
  auto scope = ts::open(scripted{.completed = [&](const outcome&) -> bool {
                          in_hook.arrive();
                          interrupted.wait();
                          throw planted_error("hook");
                        }},
                        {.stop = stop.get_token()});
  scope.fork(returning(1));
  in_hook.wait();
  stop.request_stop();
  interrupted.arrive();
  CHECK(cause_of(join_error(scope)) == "hook");
}

TEST_CASE("an exception from result or on_timeout is the cause of a failed_error") {
  auto scope = ts::open(scripted{.answer = throwing("result"), .late = throwing("on_timeout")});
  wait_for_result(scope.fork(throwing("subtask")));
  SUBCASE("result") { CHECK(errors_of(join_error(scope)) == "result subtask"); }
  SUBCASE("on_timeout") {
    const auto error = thrown<ts::failed_error>([&] { scope.join_until(steady_clock::now()); });
    CHECK(errors_of(error) == "on_timeout subtask");
  }
}

TEST_CASE("a joiner that rethrows the exception of a subtask makes that one the cause") {
  std::exception_ptr last;
  auto scope = ts::open(scripted{.completed =
                                     [&](const outcome& ended) {
                                       last = ended.error();
                                       return false;
                                     },
                                 .answer = [&]() -> int { std::rethrow_exception(last); }});
  wait_for_result(scope.fork(throwing("first")));
  scope.fork(throwing("second"));
  const auto error = join_error(scope);
  CHECK(errors_of(error) == "second first");
  CHECK(error.error_count() == 2);
  check_says(error, {"subtask 1"});
}

TEST_CASE("on_timeout replaces timeout_error and nothing else") {
  CHECK(ts::open(scripted{}, {.timeout = 0s}).join() == -1);
  std::stop_source stop;
  stop.request_stop();
  CHECK_THROWS_AS(ts::open(scripted{}, {.stop = stop.get_token()}).join(), ts::cancelled_error);
}

struct sealed final {
  static bool on_complete(ts::outcome<void> /*ended*/) { return false; }
  ticket result() { return std::move(prize); }
  ticket prize{4};
};

TEST_CASE("a joiner may be final and move-only and return a move-only result") {
  auto scope = ts::open(sealed{});
  auto kept = scope.fork(returning(1));
  CHECK(*scope.join().number == 4);
  CHECK(kept.get() == 1);
}

}  // namespace contract::hooks
