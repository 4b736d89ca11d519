// Resident memory, as the kernel counts it, so that each side pays for its allocator's overhead.

#include <fstream>
#include <string_view>

#include "rows/families.hpp"
#include "rows/polling.hpp"
#include "rows/ways.hpp"

namespace bench {
namespace {

double status_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size())) * 1024;
  }
  throw std::runtime_error("/proc/self/status gives no memory figure");
}

double resident_bytes() { return status_bytes("VmRSS:"); }
double peak_bytes() { return status_bytes("VmHWM:"); }

// Each worker is held by the first subtask that it takes, so the rest stay queued.
template <void (*Hold)()>
double bytes_for_each_queued(std::size_t count, const auto& fork) {
  const double before = resident_bytes();
  for (std::size_t index = 0; index != count; ++index) {
    const auto body = [index, count] {
      if (index < count) Hold();
    };
    static_assert(sizeof(body) == 16);
    fork(body);
  }
  return (resident_bytes() - before) / static_cast<double>(count);
}

double queued_in_scope(std::size_t count) {
  auto scope = ts::open();
  const double bytes =
      bytes_for_each_queued<poll_scope>(count, [&](const auto& body) { scope.fork(body); });
  scope.close();
  return bytes;
}

double queued_in_group(std::size_t count) {
  tbb::task_group group;
  const double bytes =
      bytes_for_each_queued<poll_group>(count, [&](const auto& body) { group.run(body); });
  group.cancel();
  group.wait();
  return bytes;
}

double growth_of_stream(std::size_t count) {
  const double before = resident_bytes();
  std::uint64_t sum = 0;
  const auto add = [&sum](std::uint64_t value) { sum += value; };
  fork_and_join(ts::open(ts::consume<std::uint64_t>(add), {.max_pending = 4096}), count,
                [](std::size_t index) { return value_of(index); });
  check(sum == sum_of_values(count), "wrong result");
  return peak_bytes() - before;
}

side measured_at(std::string name, double (*measure)(std::size_t), std::size_t count) {
  return {std::move(name), [=](seconds /*budget*/) { return measure(count); }};
}

}  // namespace

void add_memory_rows(catalog& rows) {
  for (const std::size_t count : {rows.large(100'000), rows.large(1'000'000)}) {
    rows.rows.push_back({.name = "memory: " + spelled(count) + " queued, 16-byte callables",
                         .goal = {1 / 0.6},
                         .sides = {measured_at("taskscope", queued_in_scope, count),
                                   measured_at("task_group", queued_in_group, count)},
                         .cost = quantity::bytes,
                         .per = "subtask",
                         .most_rounds = 3,
                         .fresh_process = true});
  }
  const std::size_t stream = rows.large(100'000'000);
  rows.rows.push_back({.name = "memory: peak growth, " + spelled(stream) + " through consume",
                       .goal = {.limit = 10e6},
                       .sides = {measured_at("taskscope", growth_of_stream, stream)},
                       .cost = quantity::bytes,
                       .most_rounds = 1,
                       .fresh_process = true});
}

}  // namespace bench
