// What Java's StructuredTaskScope is documented to do, case by case.

#include <pthread.h>

#include <array>

#include "prelude.hpp"

namespace contract::scenarios {

TEST_CASE("two subtasks of different types both give their values") {
  gate both(2);
  auto scope = ts::open();
  auto user = scope.fork([&] {
    both.arrive_and_wait();
    return std::string("ada");
  });
  auto order = scope.fork([&] {
    both.arrive_and_wait();
    return 42;
  });
  scope.join();
  CHECK(user.get() == "ada");
  CHECK(order.get() == 42);
  CHECK_FALSE(scope.is_cancelled());
}

TEST_CASE("await_all lets two channels finish although the third has failed") {
  gate push_failed;
  const auto send = [&] {
    push_failed.wait();
    this_task::sleep_for(1ms);
  };
  auto scope = ts::open(ts::await_all{});
  auto mail = scope.fork(send);
  auto sms = scope.fork(send);
  auto push = scope.fork(throwing("push"));
  wait_for_result(push);
  push_failed.arrive();
  scope.join();
  CHECK(mail.state() == success);
  CHECK(sms.state() == success);
  CHECK(push.state() == failed);
  CHECK_FALSE(scope.is_cancelled());
  CHECK_THROWS_WITH_AS(std::rethrow_exception(push.error()), "push", planted_error);
}

TEST_CASE("all_successful fails with the original cause and interrupts both sleepers") {
  sleepers channels(2);
  auto scope = ts::open(ts::all_successful<int>{});
  scope.fork(channels.task());
  scope.fork(channels.task());
  scope.fork([&]() -> int {
    channels.wait_until_asleep();
    throw planted_error("push");
  });
  CHECK_THROWS_WITH_AS(join_error(scope).rethrow_cause(), "push", planted_error);
  CHECK(channels.interrupted_by(cancel_reason::joiner));
}

TEST_CASE("any_successful returns the fastest value and interrupts the others") {
  sleepers slow(2);
  auto scope = ts::open(ts::any_successful<int>{});
  scope.fork(slow.task());
  scope.fork([&] {
    slow.wait_until_asleep();
    return 150;
  });
  scope.fork(slow.task());
  CHECK(scope.join() == 150);
  CHECK(slow.all_interrupted());
  CHECK(scope.is_cancelled());
}

TEST_CASE("all_until two successes leaves the third unavailable") {
  sleepers slow;
  gate start;
  auto scope = ts::open(ts::all_until<int>([successes = 0](const ts::outcome<int>& ended) mutable {
    return ended.state() == success && ++successes == 2;
  }));
  scope.fork(returning_after(start, 100));
  scope.fork(returning_after(start, 200));
  scope.fork(slow.task());
  slow.wait_until_asleep();
  start.arrive();
  const auto outcomes = scope.join();
  REQUIRE(outcomes.size() == 3);
  CHECK(outcomes[0].get() == 100);
  CHECK(outcomes[1].get() == 200);
  CHECK(outcomes[2].state() == unavailable);
  CHECK(scope.is_cancelled());
  CHECK(slow.all_interrupted());
}

TEST_CASE("any_successful waits past a failure for a success") {
  auto scope = ts::open(ts::any_successful<int>{});
  wait_for_result(scope.fork(throwing("early")));
  scope.fork(returning(50));
  CHECK(scope.join() == 50);
}

TEST_CASE("any_successful keeps both failures and blames the earlier") {
  gate start;
  auto scope = ts::open(ts::any_successful<int>{});
  scope.fork([&]() -> int {
    start.wait();
    throw planted_error("later");
  });
  wait_for_result(scope.fork(throwing("earlier")));
  start.arrive();
  const auto error = join_error(scope);
  CHECK(cause_of(error) == "earlier");
  CHECK(errors_of(error) == "earlier later");
}

TEST_CASE("a timeout is not a failed_error") {
  static_assert(!std::derived_from<ts::timeout_error, ts::failed_error>);
  sleepers slow;
  auto scope = ts::open({.name = "quote", .timeout = 5ms});
  auto late = scope.fork(slow.task());
  check_says(join_error<ts::timeout_error>(scope), {"quote", "timed out"});
  CHECK(late.state() == unavailable);
}

TEST_CASE("get before join and a fork by a subtask are both refused") {
  auto scope = ts::open();
  auto early = scope.fork([&] { scope.fork(returning(1)); });
  CHECK_THROWS_AS(early.get(), ts::state_error);
  CHECK_THROWS_AS(join_error(scope).rethrow_cause(), ts::wrong_owner_error);
}

TEST_CASE("a stop request during join interrupts both sleepers") {
  sleepers slow(2);
  std::stop_source stop;
  const std::jthread stopper([&] {
    slow.wait_until_asleep();
    stop.request_stop();
  });
  auto scope = ts::open({.name = "request", .stop = stop.get_token()});
  scope.fork(slow.task());
  scope.fork(slow.task());
  const auto error = join_error<ts::cancelled_error>(scope);
  CHECK(error.reason() == cancel_reason::stop_token);
  check_says(error, {"request", "stop token"});
  CHECK(slow.interrupted_by(cancel_reason::stop_token));
}

TEST_CASE("a scope left without join stops its sleeper and then complains") {
  sleepers slow;
  const auto error = thrown<ts::state_error>([&] {
    auto scope = ts::open({.name = "forgotten"});
    scope.fork(slow.task());
    slow.wait_until_asleep();
  });
  check_says(error, {"forgotten", "Call join()", "close()"});
  CHECK(slow.interrupted_by(cancel_reason::closed));
}

TEST_CASE("a scope left by an exception stops its sleeper and lets the exception pass") {
  sleepers slow;
  thrown<planted_error>([&] {
    auto scope = ts::open();
    scope.fork(slow.task());
    slow.wait_until_asleep();
    throw planted_error("owner");
  });
  CHECK(slow.interrupted_by(cancel_reason::closed));
}

TEST_CASE("join waits for a subtask that ignores cancellation") {
  gate started;
  bool ended = false;
  auto scope = ts::open();
  auto stubborn = scope.fork([&] {
    outlasting(started)();
    give_others_a_chance();
    return ended = true;
  });
  started.wait();
  scope.fork(throwing("sibling"));
  CHECK(cause_of(join_error(scope)) == "sibling");
  CHECK(ended);
  CHECK(stubborn.state() == unavailable);
}

TEST_CASE("named threads run three channels and join_or passes on the domain error") {
  std::array<std::array<char, 16>, 3> names{};
  gate named(3);
  auto scope = ts::open({.threads = ts::named_threads("notify-")});
  for (auto& name : names) {
    scope.fork([&] {
      pthread_getname_np(pthread_self(), name.data(), name.size());
      named.arrive_and_wait();
      if (&name == &names.back()) throw std::domain_error("push");
    });
  }
  CHECK_THROWS_WITH_AS(scope.join_or([](const ts::failed_error& error) { error.rethrow_cause(); }),
                       "push", std::domain_error);
  for (std::size_t index = 0; index != names.size(); ++index) {
    CHECK(std::string(names[index].data()) == "notify-" + std::to_string(index));
  }
}

TEST_CASE("join_until times out and interrupts a sleeper") {
  sleepers slow;
  auto scope = ts::open();
  scope.fork(slow.task());
  slow.wait_until_asleep();
  CHECK_THROWS_AS(scope.join_until(steady_clock::now() + 1ms), ts::timeout_error);
  CHECK(slow.interrupted_by(cancel_reason::deadline));
}

TEST_CASE("cancel from a subtask makes join return normally") {
  sleepers slow;
  auto scope = ts::open();
  scope.fork(slow.task());
  scope.fork([&] {
    slow.wait_until_asleep();
    scope.cancel();
  });
  scope.join();
  CHECK(slow.interrupted_by(cancel_reason::requested));
}

TEST_CASE("cancelling one subtask leaves only that one unavailable") {
  sleepers slow;
  auto scope = ts::open();
  auto unwanted = scope.fork(slow.task());
  auto wanted = scope.fork([&] {
    wait_until([&] { return slow.all_interrupted(); });
    this_task::sleep_for(1ms);
  });
  slow.wait_until_asleep();
  unwanted.cancel();
  scope.join();
  CHECK(unwanted.state() == unavailable);
  CHECK(wanted.state() == success);
  CHECK(slow.interrupted_by(cancel_reason::requested));
  CHECK_FALSE(scope.is_cancelled());
}

struct sum_of_successes {
  using value_type = int;
  bool on_complete(ts::outcome<int> ended) {
    if (ended.state() == success) sum += ended.get();
    return false;
  }
  [[nodiscard]] int result() const { return sum; }
  int sum = 0;
};

TEST_CASE("a joiner written by a user keeps successes and ignores failures") {
  auto scope = ts::open(sum_of_successes{});
  scope.fork(returning(1));
  scope.fork(throwing("ignored"));
  scope.fork(returning(10));
  CHECK(scope.join() == 11);
}

TEST_CASE("a child and a grandchild see a scoped value and an unrelated scope does not") {
  const ts::scoped_value<int> request;
  request.with(7, [&] {
    in_subtask([&] {
      CHECK(request.get() == 7);
      in_subtask([&] { CHECK(request.get() == 7); });
      on_another_thread([&] { in_subtask([&] { CHECK(request.get_if() == nullptr); }); });
    });
  });
}

TEST_CASE("scopes nested through a subtask and in one function both show as children") {
  sleepers slow;
  auto outer = ts::open({.name = "outer"});
  outer.fork([&] { in_subtask(slow.task(), {.name = "through a subtask"}); });
  slow.wait_until_asleep();
  auto inner = ts::open({.name = "in one function"});
  const auto roots = ts::snapshot();
  inner.close();
  outer.close();
  REQUIRE(roots.size() == 1);
  CHECK(roots[0].name == "outer");
  REQUIRE(roots[0].children.size() == 2);
  const auto [first, second] = std::minmax(roots[0].children[0].name, roots[0].children[1].name);
  CHECK(first == "in one function");
  CHECK(second == "through a subtask");
}

}  // namespace contract::scenarios
