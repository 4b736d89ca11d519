// Building a graph, running it once and destroying it. A node combines its predecessors' values,
// so one that runs too early changes the result.

#include <oneapi/tbb/flow_graph.h>

#include <array>
#include <chrono>
#include <deque>
#include <span>

#include "rows/families.hpp"
#include "rows/scramble.hpp"
#include "rows/ways.hpp"

namespace bench {
namespace {

// Node 0 is the only one without a predecessor.
struct predecessors {
  std::size_t count = 0;
  std::array<std::size_t, 2> nodes{};
  std::size_t steps = 0;  // of work in the node

  [[nodiscard]] std::span<const std::size_t> all() const { return {nodes.data(), count}; }
};

using shape = std::vector<predecessors>;

shape chain(std::size_t size) {
  shape nodes(size);
  for (std::size_t node = 1; node != size; ++node) nodes[node] = {1, {node - 1}};
  return nodes;
}

shape wavefront(std::size_t size) {
  std::size_t width = 1;
  while (width * width < size) ++width;
  shape nodes = chain(size);
  for (std::size_t node = width; node != size; ++node) {
    nodes[node] = {node % width == 0 ? 1U : 2U, {node - width, node - 1}};
  }
  return nodes;
}

shape random_graph(std::size_t size) {
  shape nodes(size);
  for (std::size_t node = 1; node != size; ++node) {
    const std::size_t first = scramble(node) % node;
    const std::size_t second = scramble(scramble(node)) % node;
    nodes[node] = {first == second ? 1U : 2U, {first, second}};
  }
  return nodes;
}

// The values of one run. Its bodies are the nodes' work.
class evaluation {
 public:
  explicit evaluation(const shape& nodes) : nodes_(nodes), values_(nodes.size()) {}

  auto body(std::size_t node) {
    return [this, node] {
      std::uint64_t sum = node;
      for (const std::size_t source : nodes_[node].all()) sum += values_[source];
      values_[node] = churn(scramble(sum), nodes_[node].steps);
      tally::add(values_[node]);
    };
  }

 private:
  const shape& nodes_;
  std::vector<std::uint64_t> values_;
};

void graph_in_order(const shape& nodes) {
  evaluation run(nodes);
  for (std::size_t node = 0; node != nodes.size(); ++node) run.body(node)();
}

void graph_on_scope(const shape& nodes) {
  evaluation run(nodes);
  std::vector<ts::subtask<void>> handles;
  handles.reserve(nodes.size());
  auto scope = ts::open();
  handles.push_back(scope.fork(run.body(0)));
  for (std::size_t node = 1; node != nodes.size(); ++node) {
    const auto [first, second] = nodes[node].nodes;
    handles.push_back(nodes[node].count == 1
                          ? scope.fork(ts::after(handles[first]), run.body(node))
                          : scope.fork(ts::after(handles[first], handles[second]), run.body(node)));
  }
  scope.join();
}

void graph_on_flow(const shape& nodes) {
  using tbb::flow::continue_msg;
  evaluation run(nodes);
  tbb::flow::graph graph;
  std::deque<tbb::flow::continue_node<continue_msg>> built;
  for (const predecessors& sources : nodes) {
    built.emplace_back(graph, [body = run.body(built.size())](continue_msg) { body(); });
    for (const std::size_t source : sources.all()) make_edge(built[source], built.back());
  }
  built.front().try_put({});
  graph.wait_for_all();
}

#ifdef BENCH_WITH_TASKFLOW
void graph_on_taskflow(const shape& nodes) {
  evaluation run(nodes);
  tf::Taskflow graph;
  std::vector<tf::Task> built;
  built.reserve(nodes.size());
  for (std::size_t node = 0; node != nodes.size(); ++node) {
    built.push_back(graph.emplace(run.body(node)));
    for (const std::size_t source : nodes[node].all()) built.back().succeed(built[source]);
  }
  on_taskflow::executor->corun(graph);
}
#endif

void add_graph(catalog& rows, const std::string& name, shape made, const std::string& detail = "",
               target goal = {2}) {
  const auto nodes = std::make_shared<const shape>(std::move(made));
  const auto with = [&](void (*run)(const shape&)) { return [run, nodes] { run(*nodes); }; };
  std::vector<contender> contenders{{"taskscope", with(graph_on_scope)},
                                    {"flow::graph", with(graph_on_flow)}};
#ifdef BENCH_WITH_TASKFLOW
  contenders.push_back({"Taskflow", with(graph_on_taskflow), on_taskflow::enter});
#endif
  add_timed(rows, "graph: " + name + " of " + spelled(nodes->size()) + detail, goal,
            {nodes->size(), "node", with(graph_in_order)}, contenders);
}

}  // namespace

void add_graph_rows(catalog& rows) {
  for (const std::size_t size : {std::size_t{64}, rows.large(10'000), rows.large(100'000)}) {
    add_graph(rows, "wavefront", wavefront(size));
    add_graph(rows, "chain", chain(size));
    add_graph(rows, "random", random_graph(size));
  }
  // Empty nodes are quickest on one thread. These show whether the work is shared.
  using namespace std::chrono_literals;
  for (const auto& [label, length] : {std::pair{", 1 µs each", 1us}, {", 10 µs each", 10us}}) {
    const auto with_work = [steps = steps_for(length)](shape nodes) {
      for (predecessors& node : nodes) node.steps = steps;
      return nodes;
    };
    add_graph(rows, "wavefront", with_work(wavefront(rows.large(1024))), label, {0.97});
    add_graph(rows, "random", with_work(random_graph(rows.large(1024))), label, {0.97});
  }
}

}  // namespace bench
