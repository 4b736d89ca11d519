// Subtask handles and outcomes.

#include <type_traits>

#include "prelude.hpp"

namespace contract::handles {

using handle = ts::subtask<int>;
static_assert(std::movable<handle> && !std::copyable<handle>);
static_assert(std::same_as<decltype(std::declval<handle&>().get()), int&>);
static_assert(std::same_as<decltype(std::declval<const handle&>().get()), const int&>);
static_assert(std::same_as<decltype(std::declval<handle>().get()), int>);
static_assert(std::copyable<ts::outcome<int>> && !std::copyable<ts::outcome<ticket>>);

TEST_CASE("get gives the value or rethrows the very exception that was thrown") {
  const auto original = std::make_exception_ptr(planted_error("own"));
  auto scope = ts::open(ts::await_all{});
  auto good = scope.fork(issuing(1));
  auto bad = scope.fork([&] { std::rethrow_exception(original); });
  scope.join();
  CHECK_FALSE(good.error());
  const ticket taken = std::move(good).get();
  CHECK(*taken.number == 1);
  CHECK((bad.error() == original));
  CHECK_THROWS_AS(bad.get(), planted_error);
  CHECK_THROWS_AS(bad.get(), planted_error);
}

TEST_CASE("the owner may not read even a finished subtask before join") {
  auto scope = ts::open({.name = "early"});
  auto done = scope.fork(returning(1));
  wait_for_result(done);
  check_says(thrown<ts::state_error>([&] { done.get(); }), {"early", "get()", "Join first"});
  check_says(thrown<ts::state_error>([&] { return done.error(); }),
             {"early", "error()", "Join first"});
  auto later = ts::open();
  CHECK_THROWS_AS(done.get(), ts::state_error);
  CHECK_THROWS_AS(ts::within([&] { done.get(); }), ts::state_error);
  scope.join();
  CHECK(done.get() == 1);
}

TEST_CASE("get on another thread gives a finished value and never waits for one") {
  gate release;
  auto scope = ts::open({.name = "shared"});
  auto done = scope.fork(returning(1));
  auto pending = scope.fork(returning_after(release, 2));
  wait_for_result(done);
  on_another_thread([&] {
    CHECK(done.get() == 1);
    CHECK(pending.state() == unavailable);
    CHECK_FALSE(pending.error());
    check_says(thrown<ts::state_error>([&] { pending.get(); }),
               {"shared", "not finished", "after join()"});
  });
  release.arrive();
  scope.join();
}

TEST_CASE("get says why there is no result even after the scope is gone") {
  handle withdrawn;
  handle skipped;
  handle cancelled;
  handle too_late;
  {
    sleepers slow(2);
    auto scope = ts::open(ts::await_all{}, {.name = "gone"});
    withdrawn = scope.fork(slow.task());
    cancelled = scope.fork(slow.task());
    slow.wait_until_asleep();
    withdrawn.cancel();
    auto broken = scope.fork(throwing("source"));
    wait_for_result(broken);
    skipped = scope.fork(ts::after(broken), [](int value) { return value; });
    wait_until([] { return ts::snapshot().at(0).finished == 3; });
    scope.cancel();
    too_late = scope.fork(returning(1));
    scope.join();
  }
  const auto why = [](handle& empty) { return thrown<ts::state_error>([&] { empty.get(); }); };
  check_says(why(withdrawn), {"gone", "through its handle", "state()"});
  check_says(why(skipped), {"gone", "comes after", "state()"});
  check_says(why(cancelled), {"gone", "cancel() was called", "state()"});
  check_says(why(too_late), {"gone", "cancel() was called", "state()"});
  CHECK_FALSE(cancelled.error());
}

TEST_CASE("a handle that was moved from is unavailable and says so") {
  auto scope = ts::open();
  handle source = scope.fork(returning(1));
  const handle target = std::move(source);
  scope.join();
  CHECK(target.get() == 1);
  // NOLINTBEGIN(*-use-after-move,*.Move)
  source.cancel();
  CHECK(source.state() == unavailable);
  check_says(thrown<ts::state_error>([&] { source.get(); }), {"moved"});
  // NOLINTEND(*-use-after-move,*.Move)
}

TEST_CASE("a handle outlives its scope and the thread that owned it") {
  ts::subtask<ticket> kept;
  on_another_thread([&] {
    auto scope = ts::open();
    kept = scope.fork(issuing(9));
    scope.join();
  });
  on_another_thread([&] {
    auto unrelated = ts::open();
    unrelated.fork(issuing(0));
    kept.cancel();
    CHECK(*kept.get().number == 9);
    unrelated.join();
    CHECK_FALSE(unrelated.is_cancelled());
  });
  CHECK(*kept.get().number == 9);
}

TEST_CASE("dropping a handle lets the subtask run and frees its result once there is one") {
  lifetime results;
  gate release;
  gate made;
  auto scope = ts::open();
  scope.fork([&] {
    release.wait();
    CHECK_FALSE(this_task::is_cancelled());
    auto result = results.token();
    made.arrive();
    return result;
  });
  release.arrive();
  made.wait();
  wait_until([&] { return results.alive() == 0; });

  auto kept = scope.fork([&] { return results.token(); });
  scope.join();
  CHECK(results.alive() == 1);
  on_another_thread([&] { kept = {}; });
  CHECK(results.alive() == 0);
}

// Stands for a local variable that a subtask borrows.
struct borrowed {
  ~borrowed() { CHECK(user->all_interrupted()); }
  sleepers* user;
};

TEST_CASE("an exception that unwinds past a handle stops the scope before earlier locals die") {
  sleepers slow;
  bool in_container = false;
  SUBCASE("a local handle") {}
  SUBCASE("a handle in a container") { in_container = true; }
  thrown<planted_error>([&] {
    auto scope = ts::open();
    const borrowed local{&slow};
    std::vector<handle> handles;
    scope.fork(slow.task());
    handle other = scope.fork(returning(1));
    if (in_container) handles.push_back(std::move(other));
    slow.wait_until_asleep();
    throw planted_error("owner");
  });
}

TEST_CASE("a scope stopped by unwinding past a handle throws cancelled_error from join") {
  auto scope = ts::open();
  thrown<planted_error>([&] {
    const handle passed = scope.fork(returning(1));
    throw planted_error("owner");
  });
  CHECK(join_error<ts::cancelled_error>(scope).reason() == cancel_reason::closed);
}

TEST_CASE("an exception that passes no handle cancels nothing") {
  auto scope = ts::open();
  auto kept = scope.fork(returning(1));
  thrown<planted_error>([&] {
    scope.fork(returning(2));
    throw planted_error("owner");
  });
  scope.join();
  CHECK(kept.get() == 1);
}

TEST_CASE("an exception that was in flight before the fork cancels nothing") {
  struct cleanup {
    ~cleanup() {
      auto scope = ts::open();
      scope.fork(counting(*runs));
      scope.join();
    }
    std::atomic<int>* runs;
  };
  std::atomic<int> runs = 0;
  thrown<planted_error>([&] {
    const cleanup guard{&runs};
    throw planted_error("owner");
  });
  CHECK(runs == 1);
}

TEST_CASE("a subtask that is cancelled before its start never runs") {
  gate release;
  std::atomic<int> runs = 0;
  auto scope = ts::open({.max_concurrency = 1});
  scope.fork(returning_after(release, 0));
  auto unwanted = scope.fork(counting(runs));
  auto wanted = scope.fork(returning(2));
  on_another_thread([&] { unwanted.cancel(); });
  release.arrive();
  scope.join();
  CHECK(runs == 0);
  CHECK(unwanted.state() == unavailable);
  CHECK(wanted.get() == 2);
}

TEST_CASE("cancelling a subtask reaches its token and the scopes it opens before and after") {
  sleepers slow;
  bool checked = false;
  auto scope = ts::open();
  auto parent = scope.fork([&](const std::stop_token& token) {
    CHECK_THROWS_AS(sleep_in_scope(slow), ts::cancelled_error);
    wait_until([&] { return token.stop_requested(); });
    CHECK(this_task::is_cancelled());
    CHECK(ts::open().is_cancelled());
    return checked = true;
  });
  slow.wait_until_asleep();
  parent.cancel();
  scope.join();
  CHECK(checked);
  CHECK(slow.interrupted_by(cancel_reason::requested));
  CHECK(parent.state() == unavailable);
}

TEST_CASE("what a cancelled subtask throws does not fail its scope or touch the next subtask") {
  gate started;
  auto scope = ts::open({.max_concurrency = 1});
  auto unwanted = scope.fork(outlasting(started, "late"));
  auto next = scope.fork([](const std::stop_token& token) {
    return this_task::is_cancelled() || token.stop_requested();
  });
  started.wait();
  unwanted.cancel();
  scope.join();
  CHECK(unwanted.state() == unavailable);
  CHECK_FALSE(next.get());
}

TEST_CASE("cancelling a finished subtask changes nothing") {
  auto scope = ts::open();
  auto done = scope.fork(returning(1));
  wait_for_result(done);
  done.cancel();
  scope.join();
  CHECK(done.get() == 1);
}

TEST_CASE("an outcome is a plain value in each of its three states") {
  const ts::outcome<int> missing(3);
  CHECK(missing.index() == 3);
  CHECK(missing.state() == unavailable);
  CHECK_FALSE(missing.error());
  check_says(thrown<ts::state_error>([&] { missing.get(); }), {"3", "state()"});

  auto good = ts::outcome<ticket>::success(4, ticket(8));
  CHECK(good.index() == 4);
  CHECK(good.state() == success);
  CHECK(*std::move(good).get().number == 8);

  const auto bad = ts::outcome<void>::failure(5, std::make_exception_ptr(planted_error("bad")));
  CHECK(bad.state() == failed);
  CHECK(ts::message_of(bad.error()) == "bad");
  CHECK_THROWS_AS(bad.get(), planted_error);
}

TEST_CASE("a subtask that throws past the handle of a sibling stops nothing") {
  auto scope = ts::open(ts::await_all{});
  handle sibling = scope.fork(returning(1));
  scope.fork([&] {
    const handle taken = std::move(sibling);
    throw planted_error("own");
  });
  scope.join();
  CHECK_FALSE(scope.is_cancelled());
}

}  // namespace contract::handles
