// What a failed_error holds, and what messages say.

#include <functional>
#include <source_location>

#include "prelude.hpp"

namespace contract::errors {

static_assert(std::derived_from<ts::failed_error, std::runtime_error>);
static_assert(std::derived_from<ts::failed_error, std::nested_exception>);
static_assert(std::derived_from<ts::timeout_error, std::runtime_error>);
static_assert(std::derived_from<ts::nesting_error, std::runtime_error>);
static_assert(std::derived_from<ts::cancelled_error, std::exception>);
static_assert(!std::derived_from<ts::cancelled_error, std::runtime_error>);
static_assert(std::derived_from<ts::usage_error, std::logic_error>);
static_assert(std::derived_from<ts::wrong_owner_error, ts::usage_error>);
static_assert(std::derived_from<ts::state_error, ts::usage_error>);
static_assert(std::derived_from<ts::structure_error, ts::usage_error>);

// Numbers its errors from `first`, so that each has a message of its own.
void fail_many_times(int first, int count) {
  auto scope = ts::open(ts::await_all_or_throw{}, {.max_concurrency = 1});
  for (int number = first; number != first + count; ++number) {
    scope.fork([number] { throw planted_error(std::to_string(number)); });
  }
  scope.join();
}

TEST_CASE("a subtask that is not cancelled fails even with cancelled_error or timeout_error") {
  std::stop_source stop;
  stop.request_stop();
  const auto fail_with = [](const ts::options& inner) {
    return thrown<ts::failed_error>([&] { in_subtask([&] { ts::open(inner).join(); }); });
  };
  CHECK_THROWS_AS(fail_with({.stop = stop.get_token()}).rethrow_cause(), ts::cancelled_error);
  CHECK_THROWS_AS(fail_with({.timeout = 0s}).rethrow_cause(), ts::timeout_error);
}

TEST_CASE("errors holds what was thrown after the cancellation except cancelled_error") {
  sleepers slow;
  gate started;
  auto scope = ts::open();
  scope.fork(slow.task());
  auto late = scope.fork(outlasting(started, "cleanup"));
  slow.wait_until_asleep();
  started.wait();
  scope.fork(throwing("cause"));
  const auto error = join_error(scope);
  CHECK(errors_of(error) == "cause cleanup");
  CHECK(error.error_count() == 2);
  CHECK(late.state() == unavailable);
  CHECK_FALSE(late.error());
}

TEST_CASE("an error that is thrown in a nested scope after the cancellation is not the cause") {
  gate started;
  auto scope = ts::open();
  scope.fork([&] { in_subtask(outlasting(started, "cleanup")); });
  started.wait();
  scope.fork(throwing("cause"));
  CHECK(cause_of(join_error(scope)) == "cause");
}

TEST_CASE("an error that is thrown after the cancellation counts at any depth") {
  gate started;
  std::function<void()> loser = outlasting(started, "late");
  SUBCASE("in a scope") {
    loser = [inner = loser] { ts::all([&] { ts::all(inner); }); };
  }
  SUBCASE("in within()") {
    loser = [inner = loser] { ts::within(inner); };
  }
  auto scope = ts::open();
  scope.fork(loser);
  scope.fork([&] {
    started.wait();
    throw planted_error("first");
  });
  CHECK(errors_of(join_error(scope)) == "first late");
}

TEST_CASE("errors keeps 64 with the cause first and counts them all") {
  const auto error = thrown<ts::failed_error>([] { fail_many_times(0, 100); });
  CHECK(error.errors().size() == 64);
  CHECK(error.error_count() == 100);
  CHECK((error.errors().front() == error.cause()));
  CHECK(cause_of(error) == "0");
}

TEST_CASE("one exception that several subtasks rethrow is listed once") {
  const auto shared = std::make_exception_ptr(planted_error("shared"));
  const auto rethrow = [&] { std::rethrow_exception(shared); };
  auto scope = ts::open(ts::await_all_or_throw{});
  scope.fork(rethrow);
  scope.fork(rethrow);
  scope.fork([&] { in_subtask(rethrow); });
  const auto error = join_error(scope);
  CHECK(errors_of(error) == "shared");
  CHECK(error.error_count() == 1);
}

TEST_CASE("the errors of nested scopes are flattened and counted") {
  auto scope = ts::open(ts::await_all_or_throw{}, {.max_concurrency = 1});
  scope.fork([] { in_subtask([] { fail_many_times(1, 2); }); });
  SUBCASE("few") {
    scope.fork([] { fail_many_times(3, 2); });
    CHECK(errors_of(join_error(scope)) == "1 2 3 4");
  }
  SUBCASE("more than are kept") {
    scope.fork([] { fail_many_times(3, 100); });
    const auto error = join_error(scope);
    CHECK(error.errors().size() == 64);
    CHECK(error.error_count() == 102);
  }
}

TEST_CASE("a deep failure gives the original exception and the path to it") {
  const auto error = thrown<ts::failed_error>([] {
    const auto pricing = [] {
      auto scope = ts::open({.name = "pricing"});
      scope.fork(returning(0));
      scope.fork(returning(1));
      scope.fork(throwing("no such item"));
      scope.join();
    };
    in_subtask([&] { in_subtask(pricing, {.name = "cart"}); }, {.name = "checkout"});
  });
  check_says(error, {"checkout/cart/pricing", "subtask 2", "no such item"});
  CHECK_THROWS_AS(error.rethrow_cause(), planted_error);
  CHECK_THROWS_AS(std::rethrow_if_nested(error), planted_error);
  CHECK(error.error_count() == 1);
}

TEST_CASE("a nested exception of the user is not unwrapped") {
  const auto error = thrown<ts::failed_error>([] {
    in_subtask([] {
      try {
        fail_many_times(0, 1);
      } catch (const ts::failed_error&) {
        std::throw_with_nested(planted_error("context"));
      }
    });
  });
  CHECK(errors_of(error) == "context");
}

TEST_CASE("an exception of any type is carried") {
  const auto error = thrown<ts::failed_error>(
      [] { in_subtask([] { in_subtask([] { throw 42; }, {.name = "odd"}); }); });
  check_says(error, {"odd", "subtask 0"});
  CHECK_THROWS_AS(error.rethrow_cause(), int);
}

TEST_CASE("a scope without a name goes by the file and line of its open") {
  const auto line = std::source_location::current().line();
  auto plain = ts::open();
  auto with_options = ts::open({.timeout = 0s});
  auto with_joiner = ts::open(ts::any_successful<int>{});
  const auto place = [&](unsigned below) { return "errors.cpp:" + std::to_string(line + below); };
  plain.join();
  check_says(join_error<ts::state_error>(plain), {place(1)});
  check_says(join_error<ts::timeout_error>(with_options), {place(2)});
  check_says(join_error(with_joiner), {place(3)});
}

TEST_CASE("a one-line form without a name goes by its own") {
  const auto timeout = [](auto form) { return thrown<ts::timeout_error>(form); };
  check_says(timeout([] { ts::all({.timeout = 0s}, returning(1)); }), {"ts::all"});
  check_says(timeout([] { ts::any({.timeout = 0s}, returning(1)); }), {"ts::any"});
  check_says(timeout([] { ts::within({.timeout = 0s}, returning(1)); }), {"ts::within"});
  check_says(timeout([] { ts::all({.name = "mine", .timeout = 0s}, returning(1)); }), {"mine"});
}

TEST_CASE("a cancelled task is told which scope it is in") {
  auto scope = ts::open({.name = "indexing"});
  scope.fork([&] {
    scope.cancel();
    check_says(thrown<ts::cancelled_error>(this_task::throw_if_cancelled),
               {"indexing", "cancel()"});
  });
  scope.join();
}

}  // namespace contract::errors
