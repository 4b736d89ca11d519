// Deadlines, stop tokens and cancels, in the queue and after it; drain() and the destructor.

#include "prelude.hpp"

namespace services::cancelling {

TEST_CASE("a queued request ends without running, while every core is taken") {
  std::atomic<int> runs = 0;
  std::stop_source source;
  jammed_service service;
  const auto bystander = service.submit({.timeout = 1h}, returning(7));
  SUBCASE("at its timeout") {
    const auto request = service.submit({.name = "query", .timeout = 1ms}, counting(runs));
    check_says(thrown<ts::timeout_error>([&] { request.get(); }), {"query", "cancelling.cpp"});
    CHECK(stats_of(service) == "1 queued, 1 running, 1 timed out");
  }
  SUBCASE("at each of several deadlines, and not before") {
    const auto start = steady_clock::now();
    const auto later = service.submit({.deadline = start + 6ms}, counting(runs));
    const auto sooner = service.submit({.deadline = start + 2ms}, counting(runs));
    CHECK_THROWS_AS(sooner.get(), ts::timeout_error);
    CHECK_THROWS_AS(later.get(), ts::timeout_error);
    CHECK(steady_clock::now() >= start + 6ms);
  }
  SUBCASE("at a deadline that had passed") {
    const auto request = service.submit({.deadline = steady_clock::now() - 1h}, counting(runs));
    request.cancel();
    CHECK_THROWS_AS(request.get(), ts::timeout_error);
  }
  SUBCASE("by its stop token") {
    const auto request = service.submit({.stop = source.get_token()}, counting(runs));
    source.request_stop();
    request.cancel();
    CHECK(reason_of(request) == cancel_reason::stop_token);
  }
  SUBCASE("by a token that was stopped already") {
    source.request_stop();
    CHECK(reason_of(service.submit({.stop = source.get_token()}, counting(runs))) ==
          cancel_reason::stop_token);
  }
  SUBCASE("by its ticket") {
    const auto request = service.submit({.timeout = 1h}, counting(runs));
    request.cancel();
    CHECK(reason_of(request) == cancel_reason::requested);
    CHECK(request.state() == failed);
    CHECK(stats_of(service) == "1 queued, 1 running, 1 cancelled");
  }
  CHECK(bystander.state() == unavailable);
  service.open();
  service.drain();
  CHECK(bystander.get() == 7);
  CHECK(runs == 0);
}

TEST_CASE("a cancellation reaches every scope of a running request, and no other request") {
  sleepers nap(3);
  gate may_end;
  std::stop_source source;
  ts::service service;
  const auto bystander = service.submit(returning_after(may_end, 7));
  const auto request = service.submit({.stop = source.get_token()}, [&] {
    ts::all(nap.task(), [&] { ts::all(nap.task(), nap.task()); });
  });
  nap.wait_until_asleep();
  cancel_reason expected = cancel_reason::requested;
  SUBCASE("by its ticket") { request.cancel(); }
  SUBCASE("by its stop token") {
    source.request_stop();
    expected = cancel_reason::stop_token;
  }
  CHECK(reason_of(request) == expected);
  CHECK(nap.interrupted_by(expected));
  may_end.arrive();
  CHECK(bystander.get() == 7);
}

TEST_CASE("a cancellation stops the token that the request was given") {
  gate started;
  gate stopped;
  ts::service service;
  const auto request = service.submit([&](const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [&] {
      service.submit([&] { stopped.arrive(); });  // so no lock of the service's is held here
    });
    started.arrive();
    stopped.wait();
  });
  started.hold();
  SUBCASE("by its ticket") { request.cancel(); }
  SUBCASE("by the service") { service.cancel(); }
  CHECK(reason_of(request) == cancel_reason::requested);
}

TEST_CASE("a running request times out, and a value that comes too late is not delivered") {
  ts::service service;
  with_enough_time([&](std::chrono::milliseconds timeout) {
    lifetime result;
    bool has_run = false;
    const auto request = service.submit({.name = "query", .timeout = timeout}, [&] {
      has_run = true;
      CHECK_THROWS_AS(this_task::sleep_for(patience), ts::cancelled_error);
      return result.token();
    });
    check_says(thrown<ts::timeout_error>([&] { request.get(); }), {"query"});
    CHECK(result.alive() == 0);
    return has_run;
  });
  CHECK(service.stats().failed + service.stats().cancelled == 0);
}

TEST_CASE("cancelling a request whose function has returned changes nothing") {
  gate in_done;
  gate may_return;
  ts::service service;
  const auto request = service.submit(returning(7), [&](const ts::outcome<int>& /*ended*/) {
    in_done.arrive();
    may_return.wait();
  });
  in_done.hold();
  request.cancel();
  service.cancel();
  may_return.arrive();
  CHECK_NOTHROW(request.get());
  CHECK(stats_of(service) == "1 succeeded");
}

TEST_CASE("cancel ends every request so far, without waiting, and none that comes later") {
  std::atomic<int> runs = 0;
  jammed_service service;
  std::vector<ts::ticket<int>> queued;
  for (const priority level : {priority::low, priority::normal, priority::high}) {
    queued.push_back(service.submit({.priority = level}, counting(runs)));
  }
  service.cancel();
  const auto later = service.submit(returning(7));
  for (const auto& request : queued) CHECK(reason_of(request) == cancel_reason::requested);
  CHECK(stats_of(service) == "1 queued, 1 running, 3 cancelled");
  service.open();
  CHECK(later.get() == 7);
  CHECK(stats_of(service) == "1 succeeded, 4 cancelled");
  CHECK(runs == 0);
}

TEST_CASE("drain waits for running and queued requests and their dones, on any number of threads") {
  std::atomic<int> answers = 0;
  const auto done = [&](ts::outcome<int> ended) {
    give_others_a_chance();
    answers += ended.get();
  };
  jammed_service service;
  service.submit(returning(1), done);
  service.submit(returning(2), done);
  const auto drain = [&] {
    service.drain();
    CHECK(answers == 3);
  };
  const std::jthread first(drain);
  const std::jthread second(drain);
  give_others_a_chance();
  service.open();
  drain();
  CHECK(stats_of(service) == "3 succeeded");
}

TEST_CASE("a subtask in drain lets its siblings go on") {
  constexpr int count = 12;
  gate all_draining(count);
  ts::service service;
  service.submit(returning_after(all_draining, 1));
  ts::for_each(std::vector<int>(count), [&](int /*drainer*/) {
    all_draining.arrive();
    service.drain();
  });
  CHECK(stats_of(service) == "1 succeeded");
}

TEST_CASE("drain from one of the service's own requests is state_error, and closes nothing") {
  ts::service service({.name = "search"});
  const std::function<void()> drain = [&] {
    check_says(thrown<ts::state_error>([&] { service.drain(); }), {"search", "own requests"});
  };
  const auto done = [&](const ts::outcome<int>& /*ended*/) { drain(); };
  service.submit(drain).get();
  service.submit(returning(1), done).wait();
  service.submit({.timeout = 0s}, returning(1), done).wait();
  const auto on_a_helper = service.submit([&] {
    auto scope = ts::open();
    wait_for_result(scope.fork(drain));
    scope.join();
  });
  on_a_helper.get();
  CHECK(service.submit(returning(7)).get() == 7);
}

TEST_CASE("the destructor cancels running and queued requests, and waits for their dones") {
  sleepers nap(2);
  std::atomic<int> runs = 0;
  std::atomic<int> answers = 0;
  const auto done = [&](ts::outcome<int> ended) {
    CHECK_THROWS_AS(ended.get(), ts::cancelled_error);
    give_others_a_chance();
    ++answers;
  };
  {
    ts::service service({.max_running = 2});
    service.submit(nap.task(), done);
    service.submit(nap.task(), done);
    nap.wait_until_asleep();
    service.submit(counting(runs), done);
  }
  CHECK(nap.all_interrupted());
  CHECK(answers == 3);
  CHECK(runs == 0);
}

TEST_CASE("a service may be destroyed at any moment after it is made") {
  for (int round = 0; round != 60; ++round) {
    std::atomic<int> answers = 0;
    {
      ts::service service;
      for (int index = 0; index != round % 4; ++index) {
        service.submit([] { ts::all(returning(1), returning(2)); },
                       [&](const ts::outcome<void>& /*ended*/) { ++answers; });
      }
      compute_for(std::chrono::microseconds(3 * round));
    }
    CHECK(answers == round % 4);
  }
}

TEST_CASE("yield throws once the task is cancelled, inside a service or not") {
  CHECK_NOTHROW(this_task::yield());
  std::stop_source source;
  const auto stop_and_yield = [&] {
    CHECK_NOTHROW(this_task::yield());
    source.request_stop();
    CHECK_THROWS_AS(this_task::yield(), ts::cancelled_error);
    CHECK_NOTHROW(ts::shielded(this_task::yield));
  };
  SUBCASE("within") {
    CHECK_THROWS_AS(ts::within({.stop = source.get_token()}, stop_and_yield), ts::cancelled_error);
  }
  SUBCASE("a request") {
    ts::service service;
    CHECK(reason_of(service.submit({.stop = source.get_token()}, stop_and_yield)) ==
          cancel_reason::stop_token);
  }
}

}  // namespace services::cancelling
