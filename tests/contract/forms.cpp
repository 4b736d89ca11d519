// all(), any(), hedge() and within().

#include <oneapi/tbb/parallel_for.h>

#include <cstdint>
#include <tuple>
#include <variant>

#include "prelude.hpp"

namespace contract::forms {

TEST_CASE("all gives a tuple with monostate for void") {
  const std::string text = "kept";
  auto results = ts::all(
      returning(1), [] {}, issuing(3), [&]() -> const std::string& { return text; },
      [owned = ticket(5)](const std::stop_token&) { return std::tuple(*owned.number); });
  static_assert(
      std::same_as<decltype(results),
                   std::tuple<int, std::monostate, ticket, std::string, std::tuple<int>>>);
  CHECK(std::get<0>(results) == 1);
  CHECK(*std::get<2>(results).number == 3);
  CHECK(std::get<3>(results) == "kept");
  CHECK(std::get<4>(results) == std::tuple(5));
  CHECK(ts::all() == std::tuple());
}

TEST_CASE("all cancels the rest and throws the cause itself from any depth") {
  sleepers slow;
  const auto fail = [&] {
    slow.wait_until_asleep();
    in_subtask(throwing("deep"));
  };
  CHECK_THROWS_WITH_AS(ts::all(slow.task(), fail), "deep", planted_error);
  CHECK(slow.all_interrupted());
}

TEST_CASE("any gives the first success and cancels the rest") {
  sleepers slow;
  const auto succeed = [&] {
    slow.wait_until_asleep();
    return 2.5;
  };
  CHECK(ts::any(throwing("down"), slow.task(), succeed) == 2.5);
  CHECK(slow.all_interrupted());
  CHECK(*ts::any(issuing(1)).number == 1);
}

TEST_CASE("any throws the first cause when all fail and passes over expected-like errors") {
  const ts::options in_order{.max_concurrency = 1};
  CHECK_THROWS_WITH_AS(ts::any(in_order, throwing("first"), throwing("second")), "first",
                       planted_error);
  CHECK(ts::any(in_order, replying(-1), replying(2)).code == 2);
  CHECK(ts::any(in_order, replying(-1), replying(-2)).code == -1);
}

TEST_CASE("a form in a cancelled task throws cancelled_error and runs nothing") {
  std::atomic<int> runs = 0;
  const auto count = [&](auto /*element*/) { return ++runs; };
  in_cancelled_subtask([&] {
    CHECK_THROWS_AS(ts::all(counting(runs)), ts::cancelled_error);
    CHECK_THROWS_AS(ts::any(counting(runs)), ts::cancelled_error);
    CHECK_THROWS_AS(ts::map(std::vector{1}, count), ts::cancelled_error);
    CHECK_THROWS_AS(ts::for_each(std::vector{1}, count), ts::cancelled_error);
    CHECK_THROWS_AS(ts::hedge(0s, 2, count), ts::cancelled_error);
    CHECK_THROWS_AS(ts::within(counting(runs)), ts::cancelled_error);
  });
  CHECK(runs == 0);
}

TEST_CASE("hedge makes no second attempt when the first is in time") {
  std::atomic<int> attempts = 0;
  const ticket answer = ts::hedge(std::chrono::hours::max(), SIZE_MAX, [&](std::size_t attempt) {
    ++attempts;
    this_task::sleep_for(1ms);
    return ticket(static_cast<int>(attempt));
  });
  CHECK(*answer.number == 0);
  CHECK(attempts == 1);
}

TEST_CASE(
    "hedge starts one more attempt each time the delay passes and the winner cancels the rest") {
  sleepers slow(2);
  const auto start = steady_clock::now();
  const int answer = ts::hedge(2ms, 3, [&](std::size_t attempt) {
    CHECK(steady_clock::now() >= start + 2ms * attempt);
    if (attempt != 2) return slow.sleep();
    slow.wait_until_asleep();
    return 2;
  });
  CHECK(answer == 2);
  CHECK(slow.all_interrupted());
}

TEST_CASE("hedge starts the next attempt at once when one fails and stops at the given number") {
  for (const ts::options& settings : std::vector<ts::options>{
           {}, {.max_concurrency = 1}, {.max_pending = 1}, {.threads = ts::named_threads("try")}}) {
    journal attempts;
    const auto ask = [&](std::size_t attempt) {
      attempts.note(std::to_string(attempt));
      throw planted_error(std::to_string(attempt));
    };
    CHECK_THROWS_WITH_AS(ts::hedge(settings, 1h, 3, ask), "0", planted_error);
    CHECK(attempts.text() == "0 1 2");
  }
}

TEST_CASE("for hedge an expected-like error is a failed attempt") {
  const auto ask = [](std::size_t attempt) { return reply{static_cast<int>(attempt) - 2}; };
  CHECK(ts::hedge(1h, 5, ask).code == 0);
  CHECK(ts::hedge(1h, 2, ask).code == -2);
}

TEST_CASE("hedge obeys a timeout while it waits for the next attempt") {
  sleepers slow;
  CHECK_THROWS_AS(ts::hedge({.timeout = 3ms}, 1h, 2, [&](std::size_t) { return slow.sleep(); }),
                  ts::timeout_error);
}

TEST_CASE("hedge refuses zero attempts") {
  const auto ask = [](std::size_t) { FAIL_CHECK("an attempt was made"); };
  check_says(thrown<std::invalid_argument>([&] { ts::hedge(1ms, 0, ask); }),
             {"hedge", "1 or more"});
}

TEST_CASE("within calls the function here as a task whose name and deadline scopes inherit") {
  const auto deadline = steady_clock::now() + 1h;
  const auto here = std::this_thread::get_id();
  const ticket result = ts::within({.name = "budget", .deadline = deadline}, [&] {
    CHECK(std::this_thread::get_id() == here);
    CHECK(this_task::deadline() == deadline);
    in_subtask([&] { CHECK(this_task::deadline() == deadline); });
    check_says(thrown<ts::failed_error>([] { in_subtask(throwing("x"), {.name = "inner"}); }),
               {"budget/inner"});
    return ticket(1);
  });
  CHECK(*result.number == 1);
  CHECK_FALSE(this_task::deadline().has_value());
}

TEST_CASE("exceptions pass through within unchanged") {
  CHECK_THROWS_AS(ts::within(throwing("own")), planted_error);
  CHECK_THROWS_AS(ts::within([] { in_subtask(throwing("own")); }), ts::failed_error);
}

TEST_CASE("a cancelled within ends as a scope does whatever the function did") {
  with_enough_time([](auto timeout) {
    sleepers slow;
    const auto swallow = [&] { CHECK_THROWS_AS(sleep_in_scope(slow), ts::cancelled_error); };
    CHECK_THROWS_AS(ts::within({.timeout = timeout}, swallow), ts::timeout_error);
    return slow.interrupted_by(cancel_reason::deadline);
  });
  std::stop_source stop;
  const auto stop_and_throw = [&] {
    stop.request_stop();
    CHECK(this_task::stop_token().stop_requested());
    throw planted_error("late");
  };
  CHECK(thrown<ts::cancelled_error>([&] {
          ts::within({.stop = stop.get_token()}, stop_and_throw);
        }).reason() == cancel_reason::stop_token);
  CHECK_FALSE(this_task::is_cancelled());
}

TEST_CASE(
    "the function in within still owns the scopes of its caller which do not get its budget") {
  auto scope = ts::open();
  ts::within({.timeout = 1h}, [&] {
    auto deadline = scope.fork(this_task::deadline);
    scope.join();
    CHECK_FALSE(deadline.get().has_value());
  });
}

TEST_CASE("a TBB algorithm in within runs to its end whatever is cancelled") {
  for (const bool whole_scope : {false, true}) {
    std::stop_source stop;
    int steps = 0;
    auto scope = ts::open();
    const auto cancel_and_count = [&] {
      whole_scope ? scope.cancel() : void(stop.request_stop());
      steps = count_steps_of_parallel_for();
    };
    scope.fork([&] {
      CHECK_THROWS_AS(ts::within({.stop = stop.get_token()}, cancel_and_count),
                      ts::cancelled_error);
    });
    scope.join();
    CHECK(steps == 1000);
  }
}

TEST_CASE("within refuses options that concern subtasks") {
  const auto error = thrown<std::invalid_argument>(
      [] { ts::within({.name = "budget", .max_concurrency = 2}, returning(1)); });
  check_says(error, {"budget", "a scope inside it"});
  CHECK(ts::snapshot().empty());
}

TEST_CASE("every form takes void functions and options in any form") {
  std::atomic<int> runs = 0;
  const auto count = [&](auto... /*ignored*/) { ++runs; };
  ts::options named{.name = "kept"};
  ts::all({}, count);
  ts::all(named, count);
  ts::any(std::as_const(named), count);
  ts::hedge(named, 1h, 1, count);
  ts::within({}, count);
  ts::for_each(named, std::vector{1}, count);
  CHECK(runs == 6);
  CHECK(named.name == "kept");
}

TEST_CASE("a scope that is left open in within or shielded is closed and reported") {
  std::optional<ts::scope<>> leaked;
  const auto leak = [&] { leaked.emplace(); };
  check_says(thrown<ts::structure_error>([&] { ts::within(leak); }), {"left open", "within()"});
  check_says(thrown<ts::structure_error>([&] { ts::shielded(leak); }), {"left open", "shielded()"});
  CHECK(ts::snapshot().empty());
}

}  // namespace contract::forms
