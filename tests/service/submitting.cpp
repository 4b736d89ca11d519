// What submit() takes and refuses, and what a request starts out with.

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <cfenv>
#include <stdexcept>

#include "prelude.hpp"

namespace services::submitting {

TEST_CASE("neither a request nor its done runs on the submitter's thread") {
  const std::thread::id submitter = std::this_thread::get_id();
  const auto check_elsewhere = [&] { CHECK(std::this_thread::get_id() != submitter); };
  std::stop_source stopped;
  stopped.request_stop();
  std::atomic<int> answers = 0;
  ts::service service;
  for (const ts::request_options& settings :
       {ts::request_options{}, {.timeout = -1s}, {.stop = stopped.get_token()}}) {
    const auto done = [&](const ts::outcome<void>& /*ended*/) {
      check_elsewhere();
      ++answers;
    };
    service.submit(settings, check_elsewhere, done).wait();
  }
  CHECK(answers == 3);
}

TEST_CASE("a request runs though its submitter never waits for it or calls TBB") {
  gate ran;
  ts::service service;
  service.submit([&] { ran.arrive(); });
  ran.hold();
  CHECK(ran.is_open());
}

TEST_CASE("submit returns while every core is taken, and a max_queued of 0 is no limit") {
  constexpr std::size_t count = 70'000;  // more than the default
  std::atomic<int> runs = 0;
  jammed_service service;
  for (std::size_t index = 0; index != count; ++index) service.submit(counting(runs));
  CHECK(service.stats().queued == count);
  service.cancel();
  CHECK(runs == 0);
}

int seven() { return 7; }

TEST_CASE("submit takes any callable, and results that can only be moved") {
  ts::service service;
  CHECK(service.submit(seven).get() == 7);
  CHECK(service.submit([count = 1]() mutable { return ++count; }).get() == 2);
  CHECK(service.submit([held = std::make_unique<int>(3)] { return *held; }).get() == 3);
  CHECK(*service.submit(issuing(4)).get().number == 4);
  CHECK(service.submit([](const std::stop_token& stop) { return stop.stop_possible(); }).get());

  int original = 5;
  const ts::ticket<int> copied = service.submit([&]() -> int& { return original; });
  CHECK(&copied.get() != &original);

  int delivered = 0;
  auto done = [&, held = std::make_unique<int>(10)](ts::outcome<ticket> ended) {
    delivered = *held + *std::move(ended).get().number;
  };
  service.submit(issuing(6), std::move(done)).get();
  CHECK(delivered == 16);
}

TEST_CASE("a null function or an unknown priority is invalid, and nothing is accepted") {
  ts::service service;
  int (*const no_function)() = nullptr;
  void (*const no_done)(ts::outcome<int>) = nullptr;
  CHECK_THROWS_AS(service.submit(no_function), std::invalid_argument);
  CHECK_THROWS_AS(service.submit(seven, no_done), std::invalid_argument);
  CHECK_THROWS_AS(service.submit({.priority = static_cast<priority>(3)}, seven),
                  std::invalid_argument);
  service.drain();
  CHECK(stats_of(service).empty());
}

void check_refuses(ts::service& service, std::initializer_list<std::string_view> message) {
  lifetime captures;
  const auto submit = [&] {
    service.submit([held = captures.token()] { FAIL_CHECK("it ran"); },
                   [held = captures.token()](const ts::outcome<void>& /*ended*/) {
                     FAIL_CHECK("its done was called");
                   });
  };
  check_says(thrown<ts::rejected_error>(submit), message);
  CHECK(captures.alive() == 0);
}

TEST_CASE("at max_queued submit refuses and calls nothing, until there is room") {
  jammed_service service(2);
  const auto first = service.submit(returning(1));
  const auto second = service.submit(returning(2));
  check_refuses(service, {"jammed", "max_queued"});
  CHECK(stats_of(service) == "2 queued, 1 running, 1 rejected");

  first.cancel();
  first.wait();
  const auto third = service.submit(returning(3));
  service.open();
  CHECK(second.get() + third.get() == 5);
}

TEST_CASE("after drain submit refuses and calls nothing") {
  ts::service service({.name = "search"});
  service.drain();
  check_refuses(service, {"search", "drained"});
  CHECK(stats_of(service) == "1 rejected");
}

TEST_CASE("threads that submit while another drains have each request answered or refused") {
  constexpr int threads = 4;
  std::atomic<int> accepted = 0;
  std::atomic<int> answered = 0;
  ts::service service({.max_queued = 0});
  std::vector<std::jthread> submitters;
  submitters.reserve(threads);
  for (int index = 0; index != threads; ++index) {
    submitters.emplace_back([&] {
      try {
        for (int count = 0; count != 2000; ++count) {
          service.submit(returning(1), [&](ts::outcome<int> ended) { answered += ended.get(); });
          ++accepted;
        }
      } catch (const ts::rejected_error&) {  // NOLINT(bugprone-empty-catch): drained
      }
    });
  }
  hold_until([&] { return accepted >= 500; });
  service.drain();
  const int answered_by_then = answered;
  submitters.clear();
  CHECK(answered_by_then == accepted);
}

TEST_CASE("a request inherits no scoped value, deadline, name or cancellation") {
  const ts::scoped_value<int> user;
  ts::service service;
  const auto look_around = [&] {
    CHECK(user.get_if() == nullptr);
    CHECK(!this_task::deadline());
    CHECK(!this_task::is_cancelled());
    return this_task::scope_path();
  };
  std::optional<ts::ticket<std::string>> request;
  user.with(7, [&] {
    auto scope = ts::open({.name = "submitter", .timeout = 1h});
    scope.fork([&] {
      scope.cancel();
      request = service.submit({.name = "own"}, look_around);
    });
    scope.join();
  });
  CHECK(request->get() == "own");

  tbb::task_group group;
  group.run_and_wait([&] {
    group.cancel();
    request = service.submit({.name = "own"}, look_around);
  });
  CHECK(request->get() == "own");
}

TEST_CASE("a request inherits no rounding mode from its submitter") {
  ts::service service;
  std::fesetround(FE_UPWARD);
  const auto mode = service.submit([] { return std::fegetround(); });
  std::fesetround(FE_TONEAREST);
  CHECK(mode.get() == FE_TONEAREST);
}

TEST_CASE("a request inherits nothing from the one before it on its thread") {
  ts::service service({.concurrency = 1, .max_running = 1});
  service
      .submit({.timeout = 1h},
              [&] {
                tbb::task::current_context()->cancel_group_execution();
                service.cancel();
              })
      .wait();
  const auto next = service.submit([] {
    return !this_task::is_cancelled() && !this_task::deadline() &&
           !tbb::is_current_task_group_canceling();
  });
  CHECK(next.get());
}

TEST_CASE("a request's timeout counts from submit, and the earlier of it and the deadline holds") {
  jammed_service service;
  const auto before = steady_clock::now();
  const auto timed = service.submit({.timeout = 1h, .deadline = before + 2h}, this_task::deadline);
  const auto after = steady_clock::now();
  const auto dated = service.submit({.timeout = 2h, .deadline = before + 1h}, this_task::deadline);
  const auto endless = service.submit({.timeout = std::chrono::years::max()}, this_task::deadline);
  service.open();
  CHECK((timed.get() >= before + 1h && timed.get() <= after + 1h));
  CHECK((dated.get() == before + 1h));
  CHECK(!endless.get());
}

TEST_CASE("a service changes no setting of TBB's") {
  const auto settings = [] {
    using control = tbb::global_control;
    return std::vector{control::active_value(control::max_allowed_parallelism),
                       control::active_value(control::thread_stack_size),
                       control::active_value(control::terminate_on_exception)};
  };
  const auto before = settings();
  const int width = tbb::this_task_arena::max_concurrency();
  for (const std::size_t concurrency : {0U, 1U, 16U}) {
    ts::service service({.concurrency = concurrency});
    CHECK(service.submit(settings).get() == before);
    CHECK(tbb::this_task_arena::max_concurrency() == width);
  }
  CHECK(settings() == before);
}

}  // namespace services::submitting
