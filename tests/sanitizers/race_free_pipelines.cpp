// Correct pipelines that lean on each ordering which oneTBB gives. ThreadSanitizer must be silent.

#include <doctest/doctest.h>
#include <oneapi/tbb/parallel_pipeline.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <numeric>
#include <stdexcept>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <vector>

namespace pipelines {
namespace {

namespace ts = taskscope;
using tbb::filter_mode;
using tbb::make_filter;

constexpr std::size_t tokens = 4;
constexpr std::size_t item_count = 64;
constexpr std::array modes{filter_mode::parallel, filter_mode::serial_in_order,
                           filter_mode::serial_out_of_order};

// Lets items overtake each other, and threads take each other's.
void linger(std::size_t item) {
  std::this_thread::sleep_for(std::chrono::microseconds(item % 3 * 100));
}

// Emits 0, 1, 2 and so on. The first looks like a null pointer to oneTBB.
tbb::filter<void, std::size_t> numbers(filter_mode mode, std::atomic<std::size_t>& next) {
  return {mode, [&next](tbb::flow_control& flow) {
            const std::size_t item = next.fetch_add(1, std::memory_order_relaxed);
            if (item >= item_count) flow.stop();
            return item;
          }};
}

TEST_CASE("what belongs to an item passes cleanly between filters of any mode, and to the caller") {
  for (const filter_mode input : modes) {
    for (const filter_mode middle : modes) {
      for (const filter_mode output : modes) {
        std::vector<int> cells(item_count, 1);
        std::atomic<std::size_t> next = 0;
        const auto touch = [&](std::size_t item) {
          linger(item);
          ++cells[item];
          return item;
        };
        ts::all([&] {
          tbb::parallel_pipeline(tokens, numbers(input, next),
                                 make_filter<std::size_t, std::size_t>(middle, touch),
                                 make_filter<std::size_t, void>(output, touch));
        });
        CHECK(std::ranges::count(cells, 3) == item_count);
      }
    }
  }
}

TEST_CASE("serial filters keep plain state, and a ring with a buffer for each token is reused") {
  std::array<std::size_t, tokens> ring{};
  std::size_t next = 0;
  std::size_t passed = 0;
  std::vector<std::size_t> results;
  const auto fill = [&](tbb::flow_control& flow) -> std::size_t* {
    if (next == item_count) {
      flow.stop();
      return nullptr;
    }
    ring[next % tokens] = next;
    return &ring[next++ % tokens];
  };
  const auto increment = [](std::size_t* buffer) {
    linger((*buffer)++);
    return buffer;
  };
  const auto count = [&](std::size_t* buffer) {
    ++passed;
    return buffer;
  };
  const auto collect = [&](std::size_t* buffer) { results.push_back(*buffer); };
  tbb::parallel_pipeline(tokens,
                         make_filter<void, std::size_t*>(filter_mode::serial_in_order, fill),
                         make_filter(filter_mode::parallel, increment),
                         make_filter(filter_mode::serial_out_of_order, count),
                         make_filter(filter_mode::serial_in_order, collect));
  std::vector<std::size_t> expected(item_count);
  std::iota(expected.begin(), expected.end(), 1);
  CHECK(results == expected);
  CHECK(passed == item_count);
}

TEST_CASE("a buffer is reused cleanly by a thread that has seen nothing of its last use") {
  // The second item leaves its thread busy, so the third is made elsewhere, with the first's token.
  const auto wait_for = [](const std::atomic<std::size_t>& count, std::size_t awaited) {
    while (count.load(std::memory_order_relaxed) < awaited) std::this_thread::yield();
  };
  for (int round = 0; round != 20; ++round) {
    std::array<int, 2> ring{};
    std::atomic<std::size_t> made = 0;
    std::atomic<std::size_t> used = 0;
    const auto fill = [&](tbb::flow_control& flow) {
      const std::size_t item = made.load(std::memory_order_relaxed);
      if (item == 1) {
        wait_for(used, 1);
        linger(2);  // while the first item's token is returned
      }
      if (item == 2) flow.stop();
      ring[item % 2] += 1;
      return made.fetch_add(1, std::memory_order_relaxed);
    };
    const auto use = [&](std::size_t item) {
      if (item == 1) wait_for(made, 3);
      ring[item % 2] += 10;
      used.fetch_add(1, std::memory_order_relaxed);
    };
    tbb::parallel_pipeline(2, make_filter<void, std::size_t>(filter_mode::serial_in_order, fill),
                           make_filter<std::size_t, void>(filter_mode::serial_in_order, use));
    CHECK(ring == std::array{12, 11});
  }
}

TEST_CASE("a pipeline is clean whose items are objects, and whose filter runs another pipeline") {
  using numbers_type = std::vector<std::size_t>;
  const auto expand = [](std::size_t item) {
    numbers_type made;
    if (item % 16 != 0) return made;
    std::atomic<std::size_t> next = 0;
    tbb::parallel_pipeline(
        tokens, numbers(filter_mode::parallel, next),
        make_filter(filter_mode::serial_in_order, [&](std::size_t n) { made.push_back(n); }));
    return made;
  };
  std::atomic<std::size_t> next = 0;
  std::size_t total = 0;
  tbb::parallel_pipeline(tokens, numbers(filter_mode::serial_in_order, next),
                         make_filter(filter_mode::parallel, expand),
                         make_filter(filter_mode::serial_in_order,
                                     [&](const numbers_type& made) { total += made.size(); }));
  CHECK(total == item_count / 16 * item_count);
}

TEST_CASE("a pipeline is clean whose filter throws") {
  for (std::size_t fatal = 0; fatal != 16; ++fatal) {
    std::vector<int> cells(item_count);
    std::atomic<std::size_t> next = 0;
    const auto touch = [&](std::size_t item) {
      linger(item);
      ++cells[item];
      if (item == fatal) throw std::runtime_error("planned");
      return std::array{item, item};  // too large to travel in a pointer
    };
    const auto again = [&](std::array<std::size_t, 2> item) { ++cells[item[0]]; };
    CHECK_THROWS_WITH(tbb::parallel_pipeline(tokens, numbers(filter_mode::serial_in_order, next),
                                             make_filter(filter_mode::parallel, touch),
                                             make_filter(filter_mode::serial_in_order, again)),
                      "planned");
    CHECK(cells[fatal] == 1);
    CHECK(std::ranges::max(cells) <= 2);
  }
}

}  // namespace
}  // namespace pipelines
