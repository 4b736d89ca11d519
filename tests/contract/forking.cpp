// What fork() takes, and when the subtask starts.

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>

#include "prelude.hpp"

namespace contract::forking {

int plain_function() { return 1; }

struct called_as_rvalue {
  int operator()() && { return 4; }
};

TEST_CASE("fork takes functions and mutable and move-only and void callables") {
  bool ran = false;
  auto scope = ts::open();
  auto function = scope.fork(plain_function);
  auto changing = scope.fork([count = 1]() mutable { return ++count; });
  auto move_only = scope.fork([owned = ticket(3)]() mutable { return std::move(owned); });
  auto once = scope.fork(called_as_rvalue{});
  ts::subtask<void> nothing = scope.fork([&]() noexcept { ran = true; });
  scope.join();
  CHECK(function.get() == 1);
  CHECK(changing.get() == 2);
  CHECK(*move_only.get().number == 3);
  CHECK(once.get() == 4);
  nothing.get();
  CHECK(ran);
}

TEST_CASE("fork copies a callable that is an lvalue and leaves it as it was") {
  auto counter = [text = std::string(40, 'x')]() mutable { return (text += 'y').size(); };
  auto scope = ts::open(ts::all_successful<std::size_t>{});
  scope.fork(counter);
  scope.fork(counter);
  CHECK(scope.join() == std::vector<std::size_t>{41, 41});
  CHECK(counter() == 41);
}

template <std::size_t Size, std::size_t Alignment>
struct alignas(Alignment) block {
  [[nodiscard]] bool is_sound() const {
    // Volatile, or the compiler takes the alignment for granted.
    const volatile auto address = reinterpret_cast<std::uintptr_t>(this);
    return address % Alignment == 0 && bytes.front() == 1 && bytes.back() == 1;
  }
  std::array<char, Size> bytes;
};

template <class Block>
void check_carried() {
  Block original{};
  original.bytes.fill(1);
  std::vector<ts::subtask<Block>> handles;
  auto scope = ts::open();
  for (int index = 0; index != 8; ++index) {
    handles.push_back(scope.fork([original] {
      CHECK(original.is_sound());
      return original;
    }));
  }
  scope.join();
  for (const auto& handle : handles) CHECK(handle.get().is_sound());
}

TEST_CASE("large and over-aligned callables and results arrive whole and aligned") {
  check_carried<block<8, 32>>();
  check_carried<block<8, 1024>>();
  check_carried<block<200, 1>>();
  check_carried<block<20'000, 1>>();
}

TEST_CASE("a returned reference is copied even if it points into the callable") {
  std::string original(40, 'a');
  auto scope = ts::open();
  ts::subtask<std::string> outside = scope.fork([&]() -> std::string& { return original; });
  ts::subtask<std::string> inside =
      scope.fork([own = std::string(40, 'b')]() -> const std::string& { return own; });
  scope.join();
  CHECK(&outside.get() != &original);
  CHECK(outside.get() == std::string(40, 'a'));
  CHECK(original == outside.get());
  CHECK(inside.get() == std::string(40, 'b'));
}

TEST_CASE("a result that cannot be moved is built in its handle") {
  auto scope = ts::open();
  auto pinned = scope.fork([] { return std::atomic<int>(5); });
  scope.join();
  CHECK(pinned.get() == 5);
}

TEST_CASE("a callable that takes a stop token has it stopped by cancellation") {
  gate started;
  auto scope = ts::open();
  scope.fork([&](const std::stop_token& token) {
    CHECK_FALSE(token.stop_requested());
    started.arrive();
    wait_until([&] { return token.stop_requested(); });
  });
  started.wait();
  scope.cancel();
  scope.join();
}

TEST_CASE("a callable that could do either gets the stop token as with jthread") {
  struct either {
    bool operator()() const { return false; }
    bool operator()(const std::stop_token& token) const { return token.stop_possible(); }
  };
  auto scope = ts::open();
  auto got_token = scope.fork(either{});
  scope.join();
  CHECK(got_token.get());
}

struct copy_throws {
  copy_throws() = default;
  copy_throws(const copy_throws& /*other*/) { throw planted_error("copy"); }
  int operator()() const { return 0; }
};

TEST_CASE("a callable whose copy throws is not forked") {
  const copy_throws callable;
  auto scope = ts::open(ts::all_successful<int>{});
  CHECK_THROWS_AS(scope.fork(callable), planted_error);
  scope.fork(returning(1));
  CHECK(scope.join() == std::vector{1});
}

TEST_CASE("a result whose copy throws is the failure of its subtask") {
  const copy_throws result;
  auto scope = ts::open();
  scope.fork([&]() -> const copy_throws& { return result; });
  CHECK(cause_of(join_error(scope)) == "copy");
}

TEST_CASE("no subtask starts inside fork however many are waiting") {
  static thread_local bool forking_here = false;
  std::atomic<int> inside = 0;
  auto scope = ts::open();
  forking_here = true;
  for (int index = 0; index != 20'000; ++index) {
    scope.fork([&] { inside += forking_here ? 1 : 0; });
  }
  forking_here = false;
  scope.join();
  CHECK(inside == 0);
}

TEST_CASE("subtasks that run one at a time start oldest first") {
  std::vector<int> order;
  auto scope = ts::open({.max_concurrency = thread_limit() == 1 ? 0U : 1U});
  for (int index = 0; index != 1000; ++index) scope.fork([&, index] { order.push_back(index); });
  scope.join();
  CHECK(order.size() == 1000);
  CHECK(std::is_sorted(order.begin(), order.end()));
}

TEST_CASE("an idle thread takes a subtask while the owner is busy" * needs_threads(2)) {
  for (int round = 0; round != 5; ++round) {
    std::atomic<int> runs = 0;
    auto scope = ts::open();
    for (int forked = 1; forked != 4; ++forked) {
      scope.fork(counting(runs));
      hold_until([&] { return runs == forked; });
    }
    scope.join();
    CHECK(runs == 3);
  }
}

TEST_CASE("as many busy subtasks overlap as the arena has threads") {
  const auto width = static_cast<int>(thread_limit());
  gate all(width);
  auto scope = ts::open();
  for (int index = 0; index != width; ++index) {
    scope.fork([&] {
      all.arrive();
      all.hold();
    });
  }
  scope.join();
  CHECK(all.is_open());
}

TEST_CASE("plain writes before fork reach the subtask and its writes reach the owner") {
  std::vector<int> cells(5000);
  auto scope = ts::open();
  for (int& cell : cells) {
    cell = 1;
    scope.fork([&cell] { cell += 2; });
  }
  scope.join();
  CHECK(cells == std::vector(5000, 3));
}

int fibonacci(int n) {
  if (n < 2) return n;
  auto scope = ts::open();
  auto left = scope.fork([n] { return fibonacci(n - 1); });
  const int right = fibonacci(n - 2);
  scope.join();
  return left.get() + right;
}

TEST_CASE("recursion gives the serial answer on any number of threads") {
  CHECK(fibonacci(20) == 6765);
}

TEST_CASE("the destructors of callables and results may open scopes") {
  std::atomic<int> runs = 0;
  const auto busy_when_destroyed = [&] {
    return std::shared_ptr<int>(nullptr, [&](int* /*unused*/) {
      ts::shielded([&] { ts::all(counting(runs), counting(runs)); });
    });
  };
  auto scope = ts::open();
  wait_for_result(scope.fork([&, token = busy_when_destroyed()] { return 0; }));
  gate made;
  scope.fork([&] {
    made.arrive();
    return busy_when_destroyed();
  });
  made.wait();
  scope.cancel();
  scope.fork([token = busy_when_destroyed()] {});
  scope.join();
  CHECK(runs == 6);
}

TEST_CASE("one at a time a dependent that is ready starts before younger subtasks") {
  journal order;
  gate all_forked;
  auto scope = ts::open({.max_concurrency = 1});
  auto first = scope.fork([&] { all_forked.wait(); });
  scope.fork(order.noting("1"));
  scope.fork(ts::after(first), order.noting("2"));
  scope.fork(order.noting("3"));
  scope.fork(ts::after(first), order.noting("4"));
  all_forked.arrive();
  scope.join();
  CHECK(order.text() == "1 2 3 4");
}

}  // namespace contract::forking
