// Recursion with no cutoff: nearly all the time goes to opening, forking and joining.

#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <span>

#include "rows/families.hpp"
#include "rows/scramble.hpp"
#include "rows/ways.hpp"

namespace bench {
namespace {

template <class Way>
std::uint64_t fib(int n) {
  if (n < 2) return static_cast<std::uint64_t>(n);
  std::uint64_t left = 0;
  std::uint64_t right = 0;
  Way::both([&left, n] { left = fib<Way>(n - 1); }, [&right, n] { right = fib<Way>(n - 2); });
  return left + right;
}

std::uint64_t fib_through_handles(int n) {
  if (n < 2) return static_cast<std::uint64_t>(n);
  auto scope = ts::open();
  auto left = scope.fork([n] { return fib_through_handles(n - 1); });
  auto right = scope.fork([n] { return fib_through_handles(n - 2); });
  scope.join();
  return left.get() + right.get();
}

template <class Way>
struct one_fork {
  static void both(const auto& first, const auto& second) { Way::beside(first, second); }
};

struct on_all {
  static void both(const auto& first, const auto& second) { ts::all(first, second); }
};

struct on_parallel_invoke {
  static void both(const auto& first, const auto& second) { tbb::parallel_invoke(second, first); }
};

work fib_work(int n) {
  std::uint64_t value = 0;
  std::uint64_t next = 1;
  for (int step = 0; step != n; ++step) value = std::exchange(next, value + next);
  return giving(value, next - 1, "scope");
}

template <class Way>
contender fib_on(std::string name, int n) {
  return {std::move(name), [n] { tally::add(fib<Way>(n)); }};
}

// The squares of the next rank that are attacked along a file, and along each diagonal.
struct attacks {
  unsigned files = 0;
  unsigned rising = 0;
  unsigned falling = 0;
};

template <class Way>
void place_queens(unsigned board, attacks taken) {
  if (taken.files == board) return tally::add(1);
  std::array<unsigned, 16> squares{};
  std::size_t count = 0;
  for (unsigned open = board & ~(taken.files | taken.rising | taken.falling); open != 0;
       open &= open - 1) {
    squares[count++] = 1U << std::countr_zero(open);
  }
  if (count == 0) return;
  Way::each(count, [&](std::size_t index) {
    const unsigned queen = squares[index];
    place_queens<Way>(
        board, {taken.files | queen, (taken.rising | queen) << 1U, (taken.falling | queen) >> 1U});
  });
}

// A node has four children with a chance just under a quarter, and otherwise none. So most subtrees
// are one leaf, and a few hold nearly everything.
template <class Way>
void visit_tree(std::uint64_t node) {
  tally::add(node);
  if (node % 1000 >= 245) return;
  Way::each(4, [node](std::size_t child) { visit_tree<Way>(scramble(scramble(node) + child)); });
}

// Never inlined, so that every side runs the same instructions.
[[gnu::noinline]] auto partition_at_last(std::span<std::uint32_t> keys) {
  const std::uint32_t pivot = keys.back();
  const auto middle =
      std::partition(keys.begin(), keys.end() - 1, [pivot](auto key) { return key < pivot; });
  std::swap(*middle, keys.back());
  return middle;
}

template <class Way>
void quicksort(std::span<std::uint32_t> keys) {
  if (keys.size() < 2) return;
  const auto middle = partition_at_last(keys);
  Way::both([low = std::span(keys.begin(), middle)] { quicksort<Way>(low); },
            [high = std::span(middle + 1, keys.end())] { quicksort<Way>(high); });
}

}  // namespace

void add_recursion_rows(catalog& rows) {
  constexpr int small = 22;
  for (const int n : {small, small + 5}) {
    add_on_each_library(rows, "recursion: fib " + std::to_string(n), {2.5}, fib_work(n),
                        [n]<class Way>(Way) { tally::add(fib<Way>(n)); });
  }
  add_timed(rows, "recursion: fib through handles", {2.5}, fib_work(small),
            {{"taskscope", [] { tally::add(fib_through_handles(small)); }},
             fib_on<on_task_group>("task_group", small)});
  add_on_each_library(rows, "recursion: fib with one fork a scope", no_target, fib_work(small),
                      []<class Way>(Way) { tally::add(fib<one_fork<Way>>(small)); });
  add_timed(
      rows, "recursion: fib through all", no_target, fib_work(small),
      {fib_on<on_all>("taskscope", small), fib_on<on_parallel_invoke>("parallel_invoke", small)});

  const auto under_deadline = [] {
    ts::within({.timeout = std::chrono::hours(1)}, [] { tally::add(fib<on_scope>(small)); });
  };
  add_timed(rows, "recursion: fib under a deadline", no_target, fib_work(small),
            {{"taskscope", under_deadline}, fib_on<on_task_group>("task_group", small)});

  add_on_each_library(rows, "recursion: 10 queens", {1}, giving(724, 1, ""),
                      []<class Way>(Way) { place_queens<Way>((1U << 10U) - 1, {}); });
  add_on_each_library(rows, "recursion: unbalanced tree", {1}, {}, []<class Way>(Way) {
    Way::each(1000, [](std::size_t root) { visit_tree<Way>(scramble(root)); });
  });
  add_on_each_library(rows, "recursion: quicksort to single keys", {1}, {}, []<class Way>(Way) {
    std::vector keys = scrambled_keys(30'000);
    quicksort<Way>(keys);
    tally::add(fingerprint(keys));
  });
}

}  // namespace bench
