// Timeouts, deadlines and reserves.

#include <cstdint>
#include <limits>

#include "prelude.hpp"

namespace contract::deadlines {

using std::chrono::duration;
using std::chrono::hours;
using optional_time = std::optional<steady_clock::time_point>;

optional_time deadline_inside(ts::options settings) {
  optional_time seen;
  in_subtask([&] { seen = this_task::deadline(); }, std::move(settings));
  return seen;
}

// Busy, so that the deadline is noticed the instant it has passed, before any timer can wake.
void spin_past(steady_clock::time_point deadline) {
  while (steady_clock::now() <= deadline) {
  }
}

TEST_CASE("a deadline fires although nobody has called join or asked") {
  gate fired;
  auto scope = ts::open({.timeout = 2ms});
  const std::stop_callback callback(scope.stop_token(), [&] { fired.arrive(); });
  fired.hold();
  CHECK(scope.is_cancelled());
  CHECK_THROWS_AS(scope.join(), ts::timeout_error);
}

TEST_CASE("a deadline counts from the instant it passes") {
  for (int round = 0; round != 20; ++round) {
    const auto deadline = steady_clock::now() + 200us;
    auto scope = ts::open({.deadline = deadline});
    spin_past(deadline);
    if (round % 2 == 0) CHECK(scope.is_cancelled());
    CHECK_THROWS_AS(scope.join(), ts::timeout_error);
  }
}

TEST_CASE("a deadline that has passed comes before a later cause however late the timer is") {
  for (int round = 0; round != 20; ++round) {
    std::stop_source stop;
    const auto deadline = steady_clock::now() + 200us;
    auto scope = ts::open({.deadline = deadline, .stop = stop.get_token()});
    spin_past(deadline);
    if (round % 2 == 0) scope.cancel();
    stop.request_stop();
    CHECK_THROWS_AS(scope.join(), ts::timeout_error);
  }
}

TEST_CASE("a result that is late by an instant is not delivered at any depth") {
  for (int round = 0; round != 20; ++round) {
    const auto deadline = steady_clock::now() + 300us;
    ts::subtask<void> inner_result;
    auto scope = ts::open({.deadline = deadline});
    auto late = scope.fork([&] {
      auto inner = ts::open();
      inner_result = inner.fork([&] { spin_past(deadline); });
      CHECK_THROWS_AS(inner.join(), ts::cancelled_error);
      CHECK(this_task::is_cancelled());
    });
    CHECK_THROWS_AS(scope.join(), ts::timeout_error);
    CHECK(late.state() == unavailable);
    CHECK(inner_result.state() == unavailable);
  }
}

TEST_CASE("a late join times out although every subtask finished in time") {
  with_enough_time([](auto timeout) {
    const auto deadline = steady_clock::now() + timeout;
    auto scope = ts::open({.deadline = deadline});
    auto early = scope.fork(returning(1));
    this_task::sleep_until(deadline);
    CHECK_THROWS_AS(scope.join(), ts::timeout_error);
    return early.state() == success;
  });
}

TEST_CASE("a deadline that passes after join changes nothing") {
  with_enough_time([](auto timeout) {
    const auto deadline = steady_clock::now() + timeout;
    auto scope = ts::open(ts::collect<>{}, {.deadline = deadline});
    scope.join();
    if (steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_until(deadline + 1ms);
    CHECK_FALSE(scope.is_cancelled());
    return true;
  });
}

TEST_CASE("a deadline that is already past lets nothing run") {
  std::atomic<int> runs = 0;
  for (const ts::options& settings : std::vector<ts::options>{
           {.timeout = 0s},
           {.timeout = -1ns},
           {.timeout = hours::min()},
           {.timeout = duration<double>(-std::numeric_limits<double>::infinity())},
           {.deadline = steady_clock::now()},
           {.deadline = steady_clock::time_point{}},
           {.deadline = steady_clock::time_point::min()},
           {.deadline = std::chrono::time_point<steady_clock, hours>::min()}}) {
    CHECK_THROWS_AS(in_subtask(counting(runs), settings), ts::timeout_error);
  }
  CHECK(runs == 0);
}

TEST_CASE("huge durations and time points of any chrono type saturate") {
  const auto far = steady_clock::now() + hours(24 * 365 * 100);
  for (const ts::options& settings : std::vector<ts::options>{
           {.timeout = hours::max()},
           {.timeout = std::chrono::years::max()},
           {.timeout = std::chrono::nanoseconds::max() - 1ns},
           {.timeout = duration<std::uint64_t, std::nano>::max()},
           {.timeout = duration<std::int64_t, std::ratio<1, 3>>::max()},
           {.timeout = duration<float>(std::numeric_limits<float>::infinity())},
           {.timeout = duration<long double>::max()},
           {.deadline = steady_clock::time_point::max() - 1ns},
           {.deadline = std::chrono::time_point<steady_clock, hours>::max()},
           {.reserve = hours::max()}}) {
    CHECK(deadline_inside(settings).value_or(far) >= far);
  }
  auto scope = ts::open();
  auto result = scope.fork(returning(1));
  scope.join_until(std::chrono::time_point<steady_clock, hours>::max());
  CHECK(result.get() == 1);
}

TEST_CASE("a huge sleep lasts until it is cancelled and a hugely negative one not at all") {
  this_task::sleep_for(hours::min());
  this_task::sleep_until(steady_clock::time_point::min());
  gate started;
  auto scope = ts::open();
  scope.fork([&] {
    started.arrive();
    CHECK_THROWS_AS(this_task::sleep_for(hours::max()), ts::cancelled_error);
  });
  started.wait();
  give_others_a_chance();
  scope.close();
}

TEST_CASE("a timeout counts from open") {
  const auto before = steady_clock::now();
  auto scope = ts::open({.timeout = duration<double, std::ratio<3600>>(1.5)});
  const auto after = steady_clock::now();
  give_others_a_chance();
  auto seen = scope.fork(this_task::deadline);
  scope.join();
  CHECK(seen.get() >= before + 90min);
  CHECK(seen.get() <= after + 90min);
}

TEST_CASE("the earliest of timeout and deadline and reserve and the inherited deadline holds") {
  const auto now = steady_clock::now();
  in_subtask(
      [&] {
        CHECK(deadline_inside({}) == now + 10h);
        CHECK(deadline_inside({.timeout = 20h, .deadline = now + 30h}) == now + 10h);
        CHECK(deadline_inside({.timeout = 8h, .deadline = now + 5h, .reserve = 1h}) == now + 5h);
        CHECK(deadline_inside({.timeout = 8h, .deadline = now + 9h, .reserve = 3h}) == now + 7h);
        CHECK(deadline_inside({.timeout = 2h, .deadline = now + 5h, .reserve = 1h}) < now + 3h);
        CHECK(deadline_inside({.reserve = -1h}) == now + 10h);
        CHECK(deadline_inside({.reserve = hours::min()}) == now + 10h);
        CHECK_THROWS_AS(deadline_inside({.reserve = hours::max()}), ts::timeout_error);
        CHECK(this_task::deadline() == now + 10h);
      },
      {.deadline = now + 10h});
  CHECK_FALSE(deadline_inside({.reserve = 1h}).has_value());
}

TEST_CASE("a reserve leaves the parent time to use partial results") {
  sleepers slow;
  in_subtask(
      [&] {
        auto scope = ts::open(ts::collect<int>{}, {.reserve = 1h - 5ms});
        scope.fork(slow.task());
        CHECK(scope.join().at(0).state() == unavailable);
        CHECK_FALSE(this_task::is_cancelled());
      },
      {.timeout = 1h});
}

TEST_CASE("only the scope that set a deadline throws timeout_error") {
  with_enough_time([](auto timeout) {
    sleepers slow;
    const auto deadline = steady_clock::now() + timeout;
    auto outer = ts::open({.deadline = deadline});
    for (const auto slack : {0h, 1h}) {
      outer.fork([&, slack] {
        auto inner = ts::open(ts::collect<int>{}, {.deadline = deadline + slack});
        inner.fork(slow.task());
        CHECK(join_error<ts::cancelled_error>(inner).reason() == cancel_reason::deadline);
      });
    }
    CHECK_THROWS_AS(outer.join(), ts::timeout_error);
    return slow.interrupted() == 2;
  });
}

TEST_CASE("join_until brings the deadline forward for running descendants and never back") {
  const auto now = steady_clock::now();
  gate started;
  auto scope = ts::open({.deadline = now + 2h});
  scope.fork([&] {
    in_subtask([&] {
      started.arrive();
      wait_until([&] { return this_task::deadline() == now + 1h; });
    });
  });
  started.wait();
  scope.join_until(now + 1h);

  auto expired = ts::open({.timeout = 0s});
  CHECK_THROWS_AS(expired.join_until(now + 1h), ts::timeout_error);
}

TEST_CASE("nothing starts and nothing fails once the deadline has passed by an instant") {
  std::atomic<int> runs = 0;
  for (int round = 0; round != 20; ++round) {
    const auto deadline = steady_clock::now() + 300us;
    auto scope = ts::open({.deadline = deadline, .max_concurrency = 1});
    auto late = scope.fork([&] {
      spin_past(deadline);
      if (round % 2 == 0) throw planted_error("late");
    });
    scope.fork(counting(runs));
    spin_past(deadline);
    scope.fork(counting(runs));
    CHECK_THROWS_AS(scope.join(), ts::timeout_error);
    CHECK(late.state() == unavailable);
  }
  CHECK(runs == 0);
}

TEST_CASE("a race that was won in time is won however late the join") {
  with_enough_time([](auto timeout) {
    const auto deadline = steady_clock::now() + timeout;
    auto scope = ts::open(ts::any_successful<int>{}, {.deadline = deadline});
    scope.fork(returning(1));
    wait_until([&] { return scope.is_cancelled(); });
    if (steady_clock::now() >= deadline) {
      scope.close();
      return false;
    }
    this_task::sleep_until(deadline);
    CHECK(scope.join() == 1);
    return true;
  });
}

TEST_CASE("a reserve is kept when join_until brings the inherited deadline forward") {
  const auto now = steady_clock::now();
  gate started;
  auto scope = ts::open({.deadline = now + 10h});
  scope.fork([&] {
    in_subtask(
        [&] {
          started.arrive();
          wait_until([&] { return this_task::deadline() < now + 9h; });
          CHECK(this_task::deadline() == now + 4h);
        },
        {.reserve = 1h});
  });
  started.wait();
  scope.join_until(now + 5h);
}

TEST_CASE("an inherited deadline that was brought before a scope's own decides however late") {
  with_enough_time([](std::chrono::milliseconds timeout) {
    // The timer is kept in a stop callback, so nobody notices either deadline until both are past.
    gate timer_held;
    gate done;
    auto decoy = ts::open({.timeout = timeout});
    const std::thread::id owner = std::this_thread::get_id();
    const std::stop_callback hold_timer(decoy.stop_token(), [&] {
      if (std::this_thread::get_id() == owner) return;
      timer_held.arrive();
      done.hold();
    });
    if (decoy.is_cancelled() && !timer_held.is_open()) {
      done.arrive();
      return false;
    }
    timer_held.hold();

    const auto first = steady_clock::now() + timeout;
    const auto second = first + 1ms;
    gate opened;
    bool in_time = false;
    auto outer = ts::open();
    outer.fork([&] {
      auto inner = ts::open({.deadline = second});
      opened.arrive();
      hold_until([] { return this_task::deadline().has_value(); });
      in_time = steady_clock::now() < first;
      std::this_thread::sleep_until(second);
      if (in_time) CHECK_THROWS_AS(inner.join(), ts::cancelled_error);
    });
    opened.wait();
    CHECK_THROWS_AS(outer.join_until(first), ts::timeout_error);
    done.arrive();
    return in_time;
  });
}

}  // namespace contract::deadlines
