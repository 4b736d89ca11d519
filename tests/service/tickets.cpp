// Waiting for a request, and taking its result.

#include "prelude.hpp"

namespace services::tickets {

TEST_CASE("a ticket is unavailable until its request has ended") {
  gate may_end;
  ts::service service;
  const auto request = service.submit(returning_after(may_end, 7));
  CHECK(!request.wait_for(0s));
  CHECK(!request.wait_until(steady_clock::now() - 1h));
  const auto start = steady_clock::now();
  CHECK(!request.wait_for(1ms));
  CHECK(steady_clock::now() >= start + 1ms);
  CHECK(request.state() == unavailable);

  may_end.arrive();
  CHECK(request.wait_for(std::chrono::hours::max()));
  CHECK(request.wait_for(-1s));
  CHECK(request.state() == success);
  CHECK(request.get() == 7);
}

TEST_CASE("get rethrows the request's own exception each time, and wait does not") {
  ts::service service;
  const auto request = service.submit(throwing("bad"));
  request.wait();
  CHECK(request.state() == failed);
  CHECK_THROWS_WITH_AS(request.get(), "bad", planted_error);
  CHECK_THROWS_WITH_AS(request.get(), "bad", planted_error);
  const auto unusual = service.submit([] { throw 3; });
  CHECK_THROWS_AS(unusual.get(), int);
}

TEST_CASE("copies of a ticket share one result, which goes with the last of them") {
  lifetime result;
  ts::service service;
  std::optional first = service.submit([&] { return result.token(); });
  std::optional second = first;
  CHECK(&first->get() == &second->get());
  service.drain();
  first.reset();
  CHECK(result.alive() == 1);
  second.reset();
  CHECK(result.alive() == 0);
}

TEST_CASE("dropping a ticket changes nothing for its request, whose result is gone by drain") {
  lifetime result;
  jammed_service service;
  service.submit([&] { return result.token(); });
  service.open();
  service.drain();
  CHECK(stats_of(service) == "2 succeeded");
  CHECK(result.alive() == 0);
}

TEST_CASE("any number of threads may wait for one ticket") {
  constexpr int count = 6;
  gate waiting(count);
  std::atomic<int> sum = 0;
  ts::service service;
  const auto request = service.submit([&] {
    waiting.wait();
    give_others_a_chance();
    return 7;
  });
  std::vector<std::jthread> waiters;
  waiters.reserve(count);
  for (int index = 0; index != count; ++index) {
    waiters.emplace_back([&] {
      waiting.arrive();
      sum += request.get();
    });
  }
  waiters.clear();
  CHECK(sum == 7 * count);
}

TEST_CASE("a ticket outlives its service") {
  sleepers nap;
  std::optional<ts::service> service(std::in_place);
  const auto finished = service->submit(returning(7));
  const auto unfinished = service->submit(nap.task());
  finished.wait();
  nap.wait_until_asleep();
  service.reset();
  finished.cancel();
  unfinished.cancel();
  CHECK(finished.get() == 7);
  CHECK(reason_of(unfinished) == cancel_reason::requested);
}

TEST_CASE("cancelling a waiter ends its wait and not the request") {
  gate may_end;
  ts::service service;
  const auto request = service.submit(returning_after(may_end, 7));
  gate waiting;
  const auto wait = [&] {
    waiting.arrive();
    CHECK_THROWS_AS(request.wait(), ts::cancelled_error);
    CHECK_THROWS_AS(request.wait_for(1h), ts::cancelled_error);
    CHECK_THROWS_AS(request.get(), ts::cancelled_error);
  };
  SUBCASE("a subtask") {
    auto scope = ts::open();
    scope.fork(wait);
    waiting.wait();
    give_others_a_chance();
    scope.close();
  }
  SUBCASE("a request") {
    const auto waiter = service.submit(wait);
    waiting.wait();
    give_others_a_chance();
    waiter.cancel();
    waiter.wait();
  }
  SUBCASE("by its deadline") {
    with_enough_time([&](std::chrono::milliseconds timeout) {
      CHECK_THROWS_AS(ts::within({.timeout = timeout}, wait), ts::timeout_error);
      return waiting.is_open();
    });
  }
  may_end.arrive();
  CHECK(request.get() == 7);
}

TEST_CASE("a subtask that waits for a ticket lets its siblings go on") {
  constexpr int count = 12;
  gate all_waiting(count);
  ts::service service;
  const auto request = service.submit(returning_after(all_waiting, 1));
  std::atomic<int> sum = 0;
  ts::for_each(std::vector<int>(count), [&](int /*waiter*/) {
    all_waiting.arrive();
    sum += request.get();
  });
  CHECK(sum == count);
}

TEST_CASE("a request that waits for its own ticket gets state_error") {
  gate known;
  std::optional<ts::ticket<void>> own;
  const std::function<void()> wait = [&] {
    known.wait();
    check_says(thrown<ts::state_error>([&] { own->wait(); }), {"selfish", "own ticket"});
    CHECK(!own->wait_for(0s));
  };
  std::function<void()> body = wait;
  std::function<void(ts::outcome<void>)> done = [](const ts::outcome<void>& /*ended*/) {};
  SUBCASE("in its function") {}
  SUBCASE("in a subtask on another thread") {
    body = [&] {
      auto scope = ts::open();
      wait_for_result(scope.fork([&] { ts::shielded(wait); }));
      scope.join();
    };
  }
  SUBCASE("on a factory's thread") {
    body = [&] { ts::all({.threads = ts::named_threads("own")}, wait); };
  }
  SUBCASE("in its done") {
    body = [] {};
    done = [&](const ts::outcome<void>& /*ended*/) { wait(); };
  }
  ts::service service;
  own = service.submit({.name = "selfish"}, body, done);
  known.arrive();
  CHECK_NOTHROW(own->get());
}

}  // namespace services::tickets
