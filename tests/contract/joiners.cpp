// The built-in joiners.

#include <stdexcept>

#include "prelude.hpp"

namespace contract::joiners {

// Forks `fn`, and waits for its result. A joiner that is not concurrent hears of it next.
template <class Joiner, std::invocable F>
void fork_and_finish(ts::scope<Joiner>& scope, F fn) {
  wait_for_result(scope.fork(fn));
}

template <class Joiner>
void fork_and_withdraw(ts::scope<Joiner>& scope) {
  gate started;
  auto unwanted = scope.fork(outlasting(started));
  started.wait();
  unwanted.cancel();
}

template <class Joiner>
void check_fails_with_state_error(ts::scope<Joiner>& scope, const char* why) {
  const auto error = join_error(scope);
  check_says(thrown<ts::state_error>([&] { error.rethrow_cause(); }), {why});
  CHECK(error.error_count() == 1);
}

TEST_CASE("the default joiner cancels at the first failure and keeps earlier values") {
  sleepers slow;
  auto scope = ts::open();
  auto done = scope.fork(returning(1));
  scope.fork(slow.task());
  wait_for_result(done);
  slow.wait_until_asleep();
  scope.fork(throwing("first"));
  CHECK(errors_of(join_error(scope)) == "first");
  CHECK(slow.interrupted_by(cancel_reason::joiner));
  CHECK(done.get() == 1);
}

TEST_CASE("await_all_or_throw lets everything end and then throws every failure") {
  auto scope = ts::open(ts::await_all_or_throw{}, {.max_concurrency = 1});
  scope.fork(throwing("first"));
  scope.fork(throwing("second"));
  auto last = scope.fork(returning(3));
  CHECK(errors_of(join_error(scope)) == "first second");
  CHECK(last.get() == 3);
  CHECK_FALSE(scope.is_cancelled());
}

TEST_CASE("joiners that need no subtask succeed with none") {
  ts::open().join();
  ts::open(ts::await_all{}).join();
  ts::open(ts::await_all_or_throw{}).join();
  ts::open(ts::consume<int>([](int) { FAIL_CHECK("nothing was forked"); })).join();
  CHECK(ts::open(ts::all_successful<int>{}).join().empty());
  CHECK(ts::open(ts::collect<>{}).join().empty());
  CHECK(ts::open(ts::all_until<int>([](const auto&) { return true; })).join().empty());
}

TEST_CASE("all_successful gives values in fork order whatever the order of completion") {
  gate release;
  auto scope = ts::open(ts::all_successful<int>{});
  scope.fork(returning_after(release, 0));
  fork_and_finish(scope, returning(1));
  std::vector expected{0, 1};
  for (int value = 2; value != 3000; ++value) scope.fork(returning(expected.emplace_back(value)));
  release.arrive();
  CHECK(scope.join() == expected);
}

TEST_CASE("all_successful cancels the rest and fails when a subtask is cancelled") {
  sleepers slow;
  auto scope = ts::open(ts::all_successful<int>{});
  scope.fork(slow.task());
  slow.wait_until_asleep();
  fork_and_withdraw(scope);
  check_fails_with_state_error(scope, "cancelled");
  CHECK(slow.interrupted_by(cancel_reason::joiner));
}

TEST_CASE("after cancel all_successful fails if a value is missing and not otherwise") {
  auto scope = ts::open(ts::all_successful<int>{});
  fork_and_finish(scope, returning(1));
  scope.cancel();
  SUBCASE("complete") { CHECK(scope.join() == std::vector{1}); }
  SUBCASE("incomplete") {
    scope.fork(returning(2));
    check_fails_with_state_error(scope, "subtask 1");
  }
}

TEST_CASE("any_successful fails with a reason when there is nothing to rethrow") {
  auto scope = ts::open(ts::any_successful<int>{});
  SUBCASE("none forked") {}
  SUBCASE("all cancelled") { fork_and_withdraw(scope); }
  check_fails_with_state_error(scope, "no subtask was forked, or all were cancelled");
}

TEST_CASE("any_successful of void returns at the first success") {
  sleepers slow;
  auto scope = ts::open(ts::any_successful<void>{});
  scope.fork(slow.task());
  scope.fork([&] { slow.wait_until_asleep(); });
  scope.join();
  CHECK(slow.all_interrupted());
}

TEST_CASE("all_until lists every fork and never fails for a subtask") {
  auto scope = ts::open(ts::all_until<int>(
      [owned = ticket(0)](const ts::outcome<int>& ended) { return ended.state() == failed; }));
  fork_and_finish(scope, returning(1));
  fork_and_finish(scope, throwing("enough"));
  wait_until([&] { return scope.is_cancelled(); });
  scope.fork(returning(3));
  const auto outcomes = scope.join();
  REQUIRE(outcomes.size() == 3);
  CHECK(outcomes[0].get() == 1);
  CHECK_THROWS_AS(outcomes[1].get(), planted_error);
  CHECK(outcomes[2].state() == unavailable);
  CHECK(outcomes[2].index() == 2);
}

TEST_CASE("all_until times out where collect would not") {
  auto scope = ts::open(ts::all_until<int>([](const auto&) { return false; }), {.timeout = 0s});
  CHECK_THROWS_AS(scope.join(), ts::timeout_error);
}

TEST_CASE("quorum gives the first k in order of completion and cancels the rest") {
  sleepers slow;
  gate release;
  auto scope = ts::open(ts::quorum<int>{2, 4});
  scope.fork(returning_after(release, 1));
  scope.fork(slow.task());
  slow.wait_until_asleep();
  fork_and_finish(scope, throwing("one voter"));
  fork_and_finish(scope, returning(2));
  release.arrive();
  CHECK(scope.join() == std::vector{2, 1});
  CHECK(slow.interrupted_by(cancel_reason::joiner));
}

TEST_CASE("quorum never returns more than k however many finish at once") {
  for (int round = 0; round != 200; ++round) {
    auto scope = ts::open(ts::quorum<int>{3, 16});
    for (int voter = 0; voter != 16; ++voter) scope.fork(returning(1));
    CHECK(scope.join().size() == 3);
  }
}

TEST_CASE("quorum gives up as soon as k is out of reach and no sooner") {
  sleepers slow;
  auto scope = ts::open(ts::quorum<int>{2, 3});
  scope.fork(slow.task());
  slow.wait_until_asleep();
  fork_and_finish(scope, throwing("first"));
  CHECK_FALSE(scope.is_cancelled());
  scope.fork(throwing("second"));
  CHECK(errors_of(join_error(scope)) == "first second");
  CHECK(slow.all_interrupted());
}

TEST_CASE("quorum fails when fewer than k were forked") {
  auto scope = ts::open(ts::quorum<int>{2, 3});
  scope.fork(returning(1));
  check_fails_with_state_error(scope, "2 out of 3");
}

TEST_CASE("an impossible quorum is refused") {
  check_says(thrown<std::invalid_argument>([] { return ts::quorum<int>{0, 3}; }), {"0 < k <= n"});
  check_says(thrown<std::invalid_argument>([] { return ts::quorum<int>{4, 3}; }), {"4 out of 3"});
}

TEST_CASE("a fork beyond the n of a quorum is refused by name and loses nothing") {
  auto scope = ts::open(ts::quorum<int>{2, 2}, {.name = "replicas"});
  scope.fork(returning(1));
  scope.fork(returning(1));
  check_says(thrown<ts::state_error>([&] { scope.fork(returning(3)); }), {"replicas", "Raise n"});
  CHECK(scope.join() == std::vector{1, 1});
}

TEST_CASE("collect returns what it has at its own deadline") {
  sleepers slow;
  auto scope = ts::open(ts::collect<int>{});
  scope.fork(slow.task());
  fork_and_finish(scope, throwing("broken"));
  fork_and_finish(scope, returning(3));
  CHECK_FALSE(scope.is_cancelled());
  const auto outcomes = scope.join_until(steady_clock::now());
  REQUIRE(outcomes.size() == 3);
  CHECK(outcomes[0].state() == unavailable);
  CHECK(outcomes[1].state() == failed);
  CHECK(outcomes[2].get() == 3);
}

TEST_CASE("collect without a type leaves values of mixed types in their handles") {
  auto scope = ts::open(ts::collect<>{});
  auto number = scope.fork(returning(1));
  auto owned = scope.fork(issuing(2));
  const std::vector<ts::outcome<void>> outcomes = scope.join();
  REQUIRE(outcomes.size() == 2);
  CHECK(outcomes[1].state() == success);
  CHECK(number.get() + *owned.get().number == 3);
}

TEST_CASE("consume hands over each value as it arrives and keeps none") {
  lifetime values;
  int consumed = 0;
  auto scope = ts::open(ts::consume<std::shared_ptr<int>>([&](const auto&) { ++consumed; }));
  const auto produce = [&] { return values.token(); };
  fork_and_finish(scope, produce);
  wait_until([&] { return values.alive() == 0; });
  CHECK(consumed == 1);
  for (int index = 0; index != 2000; ++index) scope.fork(produce);
  scope.join();
  CHECK(consumed == 2001);
  CHECK(values.alive() == 0);
}

TEST_CASE("consume cancels and fails when a subtask or the consumer throws") {
  sleepers slow;
  auto scope = ts::open(ts::consume<int>([](int) { throw planted_error("broken"); }));
  scope.fork(slow.task());
  slow.wait_until_asleep();
  SUBCASE("a subtask") { scope.fork(throwing("broken")); }
  SUBCASE("the consumer") { scope.fork(returning(1)); }
  CHECK(errors_of(join_error(scope)) == "broken");
  CHECK(slow.all_interrupted());
}

template <class Joiner, std::invocable F>
auto join_one(Joiner joiner, F fn) {
  auto scope = ts::open(std::move(joiner));
  static_assert(std::same_as<decltype(scope.fork(fn)), ts::subtask<void>>);
  scope.fork(fn);
  return scope.join();
}

TEST_CASE("every joiner carries a move-only value without a default constructor") {
  CHECK(*join_one(ts::all_successful<ticket>{}, issuing(7)).at(0).number == 7);
  CHECK(*join_one(ts::any_successful<ticket>{}, issuing(7)).number == 7);
  CHECK(*join_one(ts::quorum<ticket>{1, 1}, issuing(7)).at(0).number == 7);
  CHECK(*join_one(ts::collect<ticket>{}, issuing(7)).at(0).get().number == 7);
  const auto never = [](const auto&) { return false; };
  CHECK(*join_one(ts::all_until<ticket>(never), issuing(7)).at(0).get().number == 7);
  int seen = 0;
  join_one(ts::consume<ticket>([&, owned = ticket(0)](ticket got) { seen = *got.number; }),
           issuing(7));
  CHECK(seen == 7);
}

TEST_CASE("results convert to the value type before their callable is destroyed") {
  auto scope = ts::open(ts::all_successful<std::string>{});
  scope.fork([] { return "literal"; });
  scope.fork([own = std::string(40, 'x')] { return own.c_str(); });
  CHECK(scope.join() == std::vector<std::string>{"literal", std::string(40, 'x')});
}

TEST_CASE("an expected-like error never wins a race") {
  auto scope = ts::open(ts::any_successful<reply>{});
  fork_and_finish(scope, replying(-1));
  fork_and_finish(scope, replying(-2));
  CHECK_FALSE(scope.is_cancelled());
  SUBCASE("a later value wins") {
    scope.fork(replying(3));
    CHECK(scope.join().code == 3);
  }
  SUBCASE("with nothing better the first error is returned") { CHECK(scope.join().code == -1); }
  SUBCASE("an exception comes before that") {
    scope.fork([]() -> reply { throw planted_error("thrown"); });
    CHECK(cause_of(join_error(scope)) == "thrown");
  }
}

TEST_CASE("an empty optional is an ordinary value") {
  auto scope = ts::open(ts::any_successful<std::optional<int>>{});
  scope.fork([] { return std::nullopt; });
  CHECK_FALSE(scope.join().has_value());
  CHECK(scope.is_cancelled());
}

TEST_CASE("an expected-like error does not count in a quorum") {
  auto scope = ts::open(ts::quorum<reply>{1, 2});
  fork_and_finish(scope, replying(-1));
  SUBCASE("reached") {
    scope.fork(replying(2));
    CHECK(scope.join().at(0).code == 2);
  }
  SUBCASE("missed") {
    scope.fork(replying(-2));
    check_fails_with_state_error(scope, "held an error");
  }
}

// Over-aligned, not assignable, and it lies about its address.
struct alignas(256) awkward {
  const int number;
  void operator&() const = delete;
};

TEST_CASE("every joiner carries an over-aligned value that cannot be assigned") {
  const auto make = [] { return awkward{7}; };
  CHECK(join_one(ts::all_successful<awkward>{}, make).at(0).number == 7);
  CHECK(join_one(ts::any_successful<awkward>{}, make).number == 7);
  CHECK(join_one(ts::quorum<awkward>{1, 1}, make).at(0).number == 7);
  CHECK(join_one(ts::collect<awkward>{}, make).at(0).get().number == 7);
}

}  // namespace contract::joiners
