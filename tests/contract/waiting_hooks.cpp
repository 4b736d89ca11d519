// Hooks that run one at a time, when they are slow or wait.

#include <array>
#include <functional>

#include "prelude.hpp"

namespace contract::waiting_hooks {

auto consumer(std::function<void(int)> consume) { return ts::consume<int>(std::move(consume)); }

TEST_CASE("a hook's wait ends at the deadline, the stop token or a cancellation from outside") {
  sleepers nap;
  const auto sleeping = consumer([&](int /*value*/) { nap.sleep(); });
  SUBCASE("deadline") {
    auto scope = ts::open(sleeping);
    scope.fork(returning(1));
    nap.wait_until_asleep();
    thrown<ts::timeout_error>([&] { scope.join_until(steady_clock::now() + 1ms); });
    CHECK(nap.interrupted_by(cancel_reason::deadline));
  }
  SUBCASE("stop token") {
    std::stop_source source;
    auto scope = ts::open(sleeping, {.stop = source.get_token()});
    scope.fork(returning(1));
    nap.wait_until_asleep();
    source.request_stop();
    join_error<ts::cancelled_error>(scope);
    CHECK(nap.interrupted_by(cancel_reason::stop_token));
  }
  SUBCASE("outside") {
    auto outer = ts::open();
    outer.fork([&] {
      auto scope = ts::open(sleeping);
      scope.fork(returning(1));
      join_error<ts::cancelled_error>(scope);
    });
    nap.wait_until_asleep();
    outer.cancel();
    outer.join();
    CHECK(nap.interrupted_by(cancel_reason::requested));
  }
}

TEST_CASE("a hook does not hear of cancel(), but does of a deadline that comes after it") {
  sleepers nap;
  gate entered;
  gate cancelled;
  auto scope = ts::open(consumer([&](int /*value*/) {
    entered.arrive();
    cancelled.wait();
    CHECK_FALSE(this_task::is_cancelled());
    CHECK_FALSE(this_task::stop_token().stop_requested());
    nap.sleep();
  }));
  scope.fork(returning(1));
  entered.wait();
  scope.cancel();
  cancelled.arrive();
  nap.wait_until_asleep();
  scope.join_until(steady_clock::now());
  CHECK(nap.interrupted_by(cancel_reason::deadline));
}

TEST_CASE("a hook that waits for a subtask of another scope lets that start") {
  constexpr int items = 20;
  const auto pipeline = [] {
    std::atomic<int> in_transit = 0;
    ts::all(
        [&] {
          auto scope = ts::open(consumer([&](int /*value*/) {
            wait_until([&] { return in_transit == 0; });
            ++in_transit;
          }));
          for (int item = 0; item != items; ++item) scope.fork(returning(item));
          scope.join();
        },
        [&] {
          for (int item = 0; item != items; ++item, --in_transit) {
            wait_until([&] { return in_transit == 1; });
          }
        });
    return in_transit.load();
  };
  CHECK(ts::all(pipeline, pipeline, pipeline) == std::tuple(0, 0, 0));
}

TEST_CASE("hooks that had to wait take their turns in the order in which subtasks finished") {
  constexpr int count = 5;
  std::array<gate, count> may_finish;
  std::array<gate, count> finishing;
  gate started(count);
  gate released;
  std::vector<int> order;
  auto scope = ts::open(consumer([&](int value) {
    released.wait();
    order.push_back(value);
  }));
  for (std::size_t index = 0; index != count; ++index) {
    scope.fork([&, index] {
      started.arrive();
      may_finish[index].wait();
      finishing[index].arrive();
      return static_cast<int>(index);
    });
  }
  started.wait();
  for (const std::size_t index : {3U, 0U, 4U, 2U, 1U}) {
    may_finish[index].arrive();
    finishing[index].wait();
    wait_until_others_sleep();
  }
  released.arrive();
  scope.join();
  CHECK(order == std::vector{3, 0, 4, 2, 1});
}

TEST_CASE("a consumer that is blocked holds back the subtasks, and costs no thread for each") {
  constexpr int count = 2000;
  std::atomic<int> runs = 0;
  int consumed = 0;
  gate entered;
  gate released;
  auto scope = ts::open(consumer([&](int /*value*/) {
    entered.arrive();
    released.wait();
    ++consumed;
  }));
  for (int index = 0; index != count; ++index) scope.fork(counting(runs));
  entered.wait();
  ts::blocking([] { std::this_thread::sleep_for(20ms); });
  CHECK(std::cmp_less_equal(runs.load(), 2 * thread_limit() + 16));
  released.arrive();
  scope.join();
  CHECK(consumed == count);
}

}  // namespace contract::waiting_hooks
