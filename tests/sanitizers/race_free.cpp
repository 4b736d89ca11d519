// Correct programs that share plain memory through scopes and TBB. ThreadSanitizer must be silent.

#include <doctest/doctest.h>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_for_each.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <vector>

namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;

constexpr std::size_t cell_count = 16;
using cell_visit = std::function<void(std::size_t)>;

// Has `spread` call a function for each cell from inside a subtask. The cells are written before,
// in the calls and after, so each hand-over that ThreadSanitizer cannot see is a report.
void check_hand_overs(const std::function<void(const cell_visit&)>& spread) {
  const auto fill = [&] {
    std::vector<std::size_t> cells(cell_count, 1);
    spread([&](std::size_t index) {
      std::this_thread::sleep_for(50us);  // gives other threads time to take a share
      ++cells[index];
    });
    return std::reduce(cells.begin(), cells.end());
  };
  for (int round = 0; round != 10; ++round) {
    const auto [first, second] = ts::all(fill, fill);
    CHECK(first + second == 4 * cell_count);
  }
}

TEST_CASE("parallel_for is clean, with each partitioner and with inherit") {
  constexpr std::size_t first = 0;
  check_hand_overs([](const cell_visit& visit) { tbb::parallel_for(first, cell_count, visit); });
  check_hand_overs([](const cell_visit& visit) {
    tbb::parallel_for(first, cell_count, visit, tbb::static_partitioner());
  });
  check_hand_overs([](const cell_visit& visit) {
    tbb::parallel_for(first, cell_count,
                      ts::inherit([&](std::size_t index) { ts::all([&] { visit(index); }); }));
  });
}

TEST_CASE("parallel_reduce and thread-local sums are clean") {
  check_hand_overs([](const cell_visit& visit) {
    tbb::enumerable_thread_specific<std::size_t> local;
    const std::size_t count = tbb::parallel_reduce(
        tbb::blocked_range<std::size_t>(0, cell_count, 1), std::size_t{0},
        [&](const auto& part, std::size_t so_far) {
          for (std::size_t index = part.begin(); index != part.end(); ++index) visit(index);
          local.local() += part.size();
          return so_far + part.size();
        },
        std::plus{});
    CHECK(count == local.combine(std::plus{}));
  });
}

TEST_CASE("parallel_invoke and parallel_for_each are clean") {
  check_hand_overs([](const cell_visit& visit) {
    std::vector<std::size_t> rest(cell_count - 1);
    std::iota(rest.begin(), rest.end(), 1);
    tbb::parallel_invoke([&] { visit(0); }, [&] { tbb::parallel_for_each(rest, visit); });
  });
}

TEST_CASE("a task_group is clean, also when a task throws") {
  check_hand_overs([](const cell_visit& visit) {
    tbb::task_group group;
    for (std::size_t index = 1; index != cell_count; ++index)
      group.run([&, index] { visit(index); });
    group.wait();
    group.run([&] {
      visit(0);
      throw std::runtime_error("planned");
    });
    CHECK_THROWS_WITH(group.wait(), "planned");
  });
}

TEST_CASE("a full arena, which runs a function on another thread, is clean") {
  tbb::task_arena narrow(1);
  check_hand_overs([&](const cell_visit& visit) {
    for (std::size_t index = 0; index != cell_count; ++index) narrow.execute([&] { visit(index); });
  });
}

TEST_CASE("a flow graph is clean") {
  check_hand_overs([](const cell_visit& visit) {
    tbb::flow::graph graph;
    tbb::flow::function_node<std::size_t> node(graph, 2, [&](std::size_t index) { visit(index); });
    for (std::size_t index = 0; index != cell_count; ++index) node.try_put(index);
    graph.wait_for_all();
  });
}

TEST_CASE("a task is clean that its thief puts back, to run a task of higher priority first") {
  tbb::flow::graph graph;
  tbb::flow::function_node<int> urgent(
      graph, tbb::flow::unlimited, [](int /*unused*/) {}, tbb::flow::node_priority_t{1});
  tbb::task_group group;
  for (int round = 0; round != 300; ++round) {
    std::atomic<bool> stolen = false;
    urgent.try_put(round);
    group.run([&] { stolen.store(true, std::memory_order_relaxed); });
    while (!stolen.load(std::memory_order_relaxed)) std::this_thread::yield();
    CHECK(group.wait() == tbb::complete);
  }
  graph.wait_for_all();
}

}  // namespace
