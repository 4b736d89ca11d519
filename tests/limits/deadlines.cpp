// Very many scopes open at once, each with a deadline.

#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <deque>
#include <latch>
#include <stop_token>
#include <taskscope/taskscope.hpp>

#include "gauges.hpp"

namespace limits {
namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;

constexpr std::size_t deadline_count = 100'000;

// Scopes that are closed newest first.
class scope_pile {
 public:
  scope_pile() = default;
  scope_pile(const scope_pile&) = delete;
  ~scope_pile() {
    while (!scopes.empty()) scopes.pop_back();
  }

  ts::scope<>& open(ts::any_duration timeout) {
    return scopes.emplace_back(ts::await_all_successful{}, ts::options{.timeout = timeout});
  }

  std::deque<ts::scope<>> scopes;
};

TEST_CASE("100,000 scopes with deadlines can be open and working, and the memory comes back") {
  at_size("open deadlines", deadline_count, [](std::size_t count) {
    const long before = resident_bytes();
    std::atomic<std::size_t> runs = 0;
    {
      scope_pile pile;
      for (std::size_t index = 0; index != count; ++index) pile.open(24h).fork([&] { ++runs; });
      CHECK(resident_bytes() - before < 3072 * static_cast<long>(count) + 8 * mebibyte);
      for (; !pile.scopes.empty(); pile.scopes.pop_back()) pile.scopes.back().join();
    }
    CHECK(runs == count);
    // oneTBB keeps the memory of each scope's task, as it does for a task_group.
    CHECK(resident_bytes() - before < 300 * static_cast<long>(count) + 4 * mebibyte);
  });
}

TEST_CASE("100,000 deadlines all fire while their owner does nothing") {
  at_size("deadlines that fire", deadline_count, [](std::size_t count) {
    std::latch fired(static_cast<std::ptrdiff_t>(count));
    const auto note = [&] { fired.count_down(); };
    std::deque<std::stop_callback<decltype(note)>> callbacks;
    scope_pile pile;
    for (std::size_t index = 0; index != count; ++index) {
      callbacks.emplace_back(pile.open(200ms).stop_token(), note);
    }
    fired.wait();
    CHECK_THROWS_AS(pile.scopes.back().join(), ts::timeout_error);
  });
}

}  // namespace
}  // namespace limits
