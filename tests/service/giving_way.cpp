// Who gets a core: priorities, large requests and small, and those that would otherwise starve.

#include "prelude.hpp"

namespace services::giving_way {

constexpr auto step_length = 50us;

// A request that computes until it is destroyed. `round` takes some steps, with points between
// them where the request can give way, or with none.
class endless_request {
 public:
  using step = std::function<void()>;

  endless_request(ts::service& service, const std::function<void(const step&)>& round,
                  ts::request_options settings = {})
      : ticket(service.submit(std::move(settings), [this, round] {
          const step next = [this] { take_step(); };
          while (!is_over_) round(next);
        })) {
    hold_until([this] { return steps > 40; });
  }

  ~endless_request() {
    is_over_ = true;
    ticket.cancel();
    ticket.wait();
  }

  std::atomic<int> steps = 0;
  std::atomic<int> in_step = 0;

 private:
  void take_step() {
    ++in_step;
    compute_for(step_length);
    ++steps;
    --in_step;
  }

  std::atomic<bool> is_over_ = false;

 public:
  const ts::ticket<void> ticket;  // last, since the request uses the rest
};

void step_and_yield(const endless_request::step& step) {
  step();
  this_task::yield();
}

void fork_steps(const endless_request::step& step) {
  auto scope = ts::open();
  for (int index = 0; index != 100; ++index) scope.fork(step);
  scope.join();
}

// Keeps several short requests in the service, each of which submits the next.
class stream {
 public:
  stream(ts::service& service, priority level) : service_(service), level_(level) {
    for (int index = 0; index != width; ++index) submit();
    hold_until([this] { return served > 2 * width; });
  }

  ~stream() {
    is_over_ = true;
    ended_.hold();
  }

  std::atomic<int> served = 0;

 private:
  static constexpr int width = 8;

  void submit() {
    service_.submit({.priority = level_}, [this] {
      compute_for(step_length);
      ++served;
      is_over_ ? ended_.arrive() : submit();
    });
  }

  ts::service& service_;
  const priority level_;
  std::atomic<bool> is_over_ = false;
  gate ended_{width};
};

TEST_CASE("queued requests start by priority, and within one in order of arrival") {
  CHECK(holds_in_a_row(2, [] {
    journal order;
    jammed_service service;
    service.submit({.priority = priority::low}, order.noting("low1"));
    service.submit(order.noting("normal1"));
    service.submit({.priority = priority::high}, order.noting("high1"));
    service.submit({.priority = priority::low}, order.noting("low2"));
    service.submit({.priority = priority::high}, order.noting("high2"));
    service.submit({.timeout = 1h}, order.noting("normal2"));
    service.open();
    service.drain();
    return order.text() == "high1 high2 normal1 normal2 low1 low2";
  }));
}

TEST_CASE("a large request gives its core to a small one, and then goes on") {
  std::function<void(const endless_request::step&)> round;
  SUBCASE("at yield") { round = step_and_yield; }
  SUBCASE("between subtasks") { round = fork_steps; }
  SUBCASE("in nested scopes") {
    round = [](const endless_request::step& step) {
      const auto inner = [&] { ts::within([&] { fork_steps(step); }); };
      ts::all([&] { ts::all(inner, inner); }, inner);
    };
  }
  SUBCASE("at yield in a subtask") {
    round = [](const endless_request::step& step) {
      ts::all([&] {
        for (;;) step_and_yield(step);
      });
    };
  }
  ts::service service({.concurrency = 1});
  const endless_request large(service, round);
  // One that had started beside it would nearly always find it in the middle of a step.
  CHECK(holds_in_a_row(8, [&] {
    hold_until([&, before = large.steps.load()] { return large.steps > before; });
    return service.submit([&] { return large.in_step == 0; }).get();
  }));
}

TEST_CASE("a large request on several cores gives up one of them to a small one") {
  constexpr int cores = 2;
  ts::service service({.concurrency = cores});
  const endless_request large(service, fork_steps);
  CHECK(holds_in_a_row(8, [&] {
    hold_until([&] { return large.in_step >= cores; });
    return service.submit([&] { return large.in_step < cores; }).get();
  }));
}

TEST_CASE("a large request of high priority has the core before an older one of lower priority") {
  constexpr int steps = 100;
  ts::service service({.concurrency = 1});
  const endless_request older(service, step_and_yield);
  const auto count_steps_of_older = [&] {
    const int before = older.steps;
    for (int index = 0; index != steps; ++index) step_and_yield([] { compute_for(step_length); });
    return older.steps - before;
  };
  CHECK(holds_in_a_row(2, [&] {
    return service.submit({.priority = priority::high}, count_steps_of_older).get() < steps / 4;
  }));
}

TEST_CASE("a request starts beside those that reach no point where they could give way") {
  priority of_runner = priority::normal;
  SUBCASE("of its own priority") {}
  SUBCASE("of a lower one") { of_runner = priority::low; }
  SUBCASE("of a higher one") { of_runner = priority::high; }
  ts::service service({.concurrency = 1});
  const endless_request stubborn(service, [](const endless_request::step& step) { step(); },
                                 {.priority = of_runner});
  CHECK(service.submit(returning(1)).wait_for(patience));
}

TEST_CASE("a burst of requests that never give way does not all start at once") {
  CHECK(holds_in_a_row(1, [] {
    crowd running;
    ts::service service({.concurrency = 1});
    const auto end = steady_clock::now() + 90ms;
    for (int index = 0; index != 40; ++index) {
      service.submit([&] {
        running.enter();
        compute_for(end - steady_clock::now());
        running.leave();
      });
    }
    service.drain();
    return running.peak() <= 5;  // two beside the others, and a turn for each of those
  }));
}

TEST_CASE("a waiting request's subtask starts beside an older request that never ends") {
  std::atomic<bool> has_run = false;
  ts::service service({.concurrency = 1});
  service.submit([&] {
    stay_busy_until([&] {
      this_task::yield();
      return has_run.load();
    });
  });
  service.submit([&] {
    for (int step = 0; step != 100; ++step) {
      compute_for(30us);
      this_task::yield();
    }
    auto scope = ts::open();
    scope.fork([&] { has_run = true; });
    ts::blocking([&] { hold_until([&] { return has_run.load(); }); });
    scope.join();
  });
  service.drain();
  CHECK(stats_of(service) == "2 succeeded");
}

TEST_CASE("a request starts beside those that wait without saying so") {
  constexpr int count = 4;
  gate all(count);
  ts::service service({.concurrency = 1});
  for (int index = 0; index != count; ++index) {
    service.submit([&] {
      all.arrive();
      all.hold();
    });
  }
  service.drain();
  CHECK(service.stats().succeeded == count);
}

TEST_CASE("a low request is not starved by a stream of high ones") {
  ts::service_options settings{.concurrency = 1};
  SUBCASE("that take every core") {}
  SUBCASE("that fill max_running") { settings.max_running = 1; }
  ts::service service(settings);
  const stream urgent(service, priority::high);
  CHECK(service.submit({.priority = priority::low}, returning(1)).wait_for(patience));
}

TEST_CASE("a large request is not starved by a stream of small ones") {
  std::function<void(const endless_request::step&)> round = step_and_yield;
  SUBCASE("at yield") {}
  SUBCASE("between subtasks") { round = fork_steps; }
  ts::service service({.concurrency = 1});
  const endless_request large(service, round, {.priority = priority::low});
  const stream small(service, priority::normal);
  const int before = large.steps;
  hold_until([&] { return large.steps > before + 20; });
  CHECK(large.steps > before + 20);
}

TEST_CASE("a request that has given way ends when it is cancelled or times out") {
  ts::service service({.concurrency = 1});
  const endless_request parked(service, step_and_yield, {.priority = priority::low});
  const endless_request urgent(service, step_and_yield, {.priority = priority::high});
  parked.ticket.cancel();
  CHECK(reason_of(parked.ticket) == cancel_reason::requested);

  const auto timed = service.submit({.timeout = 25ms}, [] {
    for (;;) this_task::yield();
  });
  CHECK_THROWS_AS(timed.get(), ts::timeout_error);
}

}  // namespace services::giving_way
