// Scopes inside each of TBB's constructs, and those inside scopes.

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <functional>

#include "prelude.hpp"

namespace contract::inside_tbb {

using body = std::function<void()>;

// Each host calls `work` that many times, in tasks of its own kind, and waits.

void parallel_for(int times, const body& work) {
  tbb::parallel_for(0, times, [&](int) { work(); });
}

void pipeline(int times, const body& work) {
  const auto source = [&](tbb::flow_control& flow) {
    if (times-- == 0) flow.stop();
    return 0;
  };
  tbb::parallel_pipeline(
      4, tbb::make_filter<void, int>(tbb::filter_mode::serial_in_order, source) &
             tbb::make_filter<int, void>(tbb::filter_mode::parallel, [&](int) { work(); }));
}

void flow_graph(int times, const body& work) {
  tbb::flow::graph graph;
  tbb::flow::function_node<int> node(graph, tbb::flow::unlimited, [&](int) { work(); });
  while (times-- != 0) node.try_put(0);
  graph.wait_for_all();
}

void task_group(int times, const body& work) {
  tbb::task_group group;
  while (times-- != 0) group.run(work);
  group.wait();
}

void enqueued(int times, const body& work) {
  tbb::task_arena arena(2);
  tbb::task_group group;
  while (times-- != 0) arena.enqueue(group.defer(work));
  arena.execute([&] { group.wait(); });
}

void execute(int times, const body& work) {
  tbb::task_arena arena(2);
  while (times-- != 0) arena.execute(work);
}

struct host {
  std::string name;
  void (*run)(int times, const body& work);
};

std::vector<host> hosts_in_the_same_arena() {
  return {{"parallel_for", parallel_for},
          {"parallel_pipeline", pipeline},
          {"flow::graph", flow_graph},
          {"task_group", task_group}};
}

std::vector<host> all_hosts() {
  auto hosts = hosts_in_the_same_arena();
  hosts.insert(hosts.end(), {{"enqueue", enqueued}, {"execute", execute}});
  return hosts;
}

TEST_CASE("scopes work inside every host and every host inside scopes at any depth") {
  for (const host& outer : all_hosts()) {
    for (const host& inner : all_hosts()) {
      CAPTURE(outer.name);
      CAPTURE(inner.name);
      std::atomic<int> leaves = 0;
      const body leaf = [&] { ts::all(counting(leaves), counting(leaves)); };
      const body middle = [&] { inner.run(3, leaf); };
      outer.run(3, [&] { ts::all(middle, middle); });
      CHECK(leaves == 3 * 2 * 3 * 2);
    }
  }
}

TEST_CASE("a failure or a timeout in a scope never cancels its host") {
  for (const host& each : all_hosts()) {
    CAPTURE(each.name);
    std::atomic<int> completed = 0;
    each.run(10, [&] {
      sleepers slow;
      CHECK_THROWS_AS(ts::all(slow.task(), throwing("own")), planted_error);
      CHECK_THROWS_AS(ts::all({.timeout = 100us}, slow.task()), ts::timeout_error);
      if (!tbb::is_current_task_group_canceling() && !this_task::is_cancelled()) ++completed;
    });
    CHECK(completed == 10);
  }
}

TEST_CASE("an exception passes from a scope through a host into the scope around it") {
  for (const host& each : all_hosts()) {
    CAPTURE(each.name);
    auto scope = ts::open();
    scope.fork([&] { each.run(1, [] { in_subtask(throwing("deep")); }); });
    CHECK(errors_of(join_error(scope)) == "deep");
  }
}

TEST_CASE("under interruptible a cancellation wakes sleepers in the scopes of a host's tasks") {
  for (const host& each : hosts_in_the_same_arena()) {
    CAPTURE(each.name);
    sleepers slow;
    auto scope = ts::open();
    scope.fork([&] { ts::interruptible([&] { each.run(1, [&] { sleep_in_scope(slow); }); }); });
    slow.wait_until_asleep();
    scope.close();
    CHECK(slow.all_interrupted());
  }
}

TEST_CASE("inherit carries cancellation into every host") {
  for (const host& each : all_hosts()) {
    CAPTURE(each.name);
    sleepers slow;
    auto scope = ts::open();
    auto task = scope.fork([&] { each.run(1, ts::inherit([&] { sleep_in_scope(slow); })); });
    slow.wait_until_asleep();
    task.cancel();
    scope.join();
    CHECK(slow.interrupted_by(cancel_reason::requested));
  }
}

TEST_CASE("cancelling the group of a host cancels its scopes and their sleepers and tokens") {
  for (const host& each : all_hosts()) {
    if (each.run == execute) continue;  // it has no group
    CAPTURE(each.name);
    sleepers slow(2);
    each.run(1, [&] {
      tbb::task_group_context* const group = tbb::task::current_context();
      gate stopped;
      auto scope = ts::open(ts::collect<>{});
      const std::stop_callback callback(scope.stop_token(), [&] { stopped.arrive(); });
      scope.fork(slow.task());
      scope.fork([&] { sleep_in_scope(slow); });
      slow.wait_until_asleep();
      group->cancel_group_execution();
      stopped.hold();
      CHECK(join_error<ts::cancelled_error>(scope).reason() == cancel_reason::tbb_group);
    });
    CHECK(slow.interrupted_by(cancel_reason::tbb_group));
  }
}

TEST_CASE("a sleep in a plain TBB task ends when an outer group is cancelled") {
  sleepers slow;
  tbb::task_group outer;
  const std::jthread canceller([&] {
    slow.wait_until_asleep();
    outer.cancel();
  });
  outer.run_and_wait(
      [&] { task_group(1, [&] { CHECK_THROWS_AS(slow.sleep(), ts::cancelled_error); }); });
  CHECK(slow.interrupted_by(cancel_reason::tbb_group));
}

TEST_CASE("a scope notices at once that its group is cancelled and delivers nothing after that") {
  tbb::task_group group;
  std::atomic<int> runs = 0;
  ts::subtask<bool> late;
  group.run_and_wait([&] {
    auto scope = ts::open();
    late = scope.fork([&] {
      group.cancel();
      CHECK(this_task::is_cancelled());
      return true;
    });
    CHECK_THROWS_AS(scope.join(), ts::cancelled_error);
    CHECK_THROWS_AS(in_subtask(counting(runs)), ts::cancelled_error);
    ts::shielded([&] { in_subtask(counting(runs)); });
  });
  CHECK(late.state() == unavailable);
  CHECK(runs == 1);
}

TEST_CASE("a group that is used again after a cancellation has working scopes") {
  tbb::task_group group;
  std::atomic<int> runs = 0;
  group.run_and_wait([&] {
    const auto scope = ts::open();
    group.cancel();
    CHECK(scope.is_cancelled());
  });
  group.run_and_wait([&] { in_subtask(counting(runs)); });
  CHECK(runs == 1);
}

TEST_CASE("scopes work in an enqueued task that belongs to no group") {
  gate done;
  int sum = 0;
  // Otherwise a lone worker first visits the arenas of earlier tests. It leaves each only after a
  // hundred yields, which take seconds on a busy machine.
  tbb::task_arena arena(2, 1, tbb::task_arena::priority::high);
  arena.enqueue([&] {
    const auto [left, right] = ts::all(returning(1), returning(2));
    sum = left + right;
    done.arrive();
  });
  done.hold();
  CHECK(sum == 3);
}

}  // namespace contract::inside_tbb
