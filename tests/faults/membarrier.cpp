// membarrier() is refused after the library has come to rely on it.

#include <doctest/doctest.h>

#include <atomic>
#include <latch>
#include <memory>
#include <stop_token>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <vector>

#include "sandbox.hpp"

namespace faults {
namespace {

namespace ts = taskscope;

int count_leaves(int depth) {
  if (depth == 0) return 1;
  const auto half = [depth] { return count_leaves(depth - 1); };
  const auto [left, right] = ts::all(half, half);
  return left + right;
}

TEST_CASE("threads whose locks are biased can still be reached" *
          doctest::test_suite("membarrier withdrawn") * doctest::skip()) {
  constexpr int owners = 3;
  std::latch ready(owners);
  std::latch visited(1);
  const auto stop = std::make_unique<std::stop_source>();  // g++ 12 warns of a local one
  std::atomic<int> cancelled = 0;
  std::vector<std::jthread> threads;
  for (int index = 0; index != owners; ++index) {
    threads.emplace_back([&] {
      auto scope = ts::open({.stop = stop->get_token()});
      // A thread's lock is biased once nobody has asked for it for a while.
      for (int round = 0; round != 10'000; ++round) ts::open().close();
      // It waits outside the library, so it cannot answer a visitor, who must fence it.
      ready.count_down();
      visited.wait();
      if (scope.is_cancelled()) ++cancelled;
    });
  }
  ready.wait();

  CHECK(refuse_membarrier());
  CHECK(ts::snapshot().size() == owners);
  stop->request_stop();
  visited.count_down();
  threads.clear();
  CHECK(cancelled == owners);
  CHECK(count_leaves(16) == 1 << 16);
}

}  // namespace
}  // namespace faults
