#include <doctest/doctest.h>

#include <atomic>
#include <concepts>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "either_asio.hpp"
#include "support/errors.hpp"
#include "support/waiting.hpp"

TEST_SUITE_BEGIN(ASIO_UNDER_TEST);

namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;
using namespace asio::experimental::awaitable_operators;
using support::planted_error;

// Every type of function or handler adds to the time to compile, so most tests share these.
using job = std::function<int()>;

int answer() { return 42; }
int fail() { throw planted_error("planted"); }

// Unlike CHECK_THROWS_AS it reads nothing of the exception. Another thread may be the one to free
// that, and ThreadSanitizer cannot see the reference count in libstdc++ that orders the two.
template <std::derived_from<std::exception> Error, std::invocable F>
bool throws(F fn) {
  try {
    fn();
  } catch (const Error&) {
    return true;
  }
  return false;
}

// What a handler was given.
struct record {
  int calls = 0;
  std::exception_ptr error;
  int value = -1;

  template <std::derived_from<std::exception> Error>
  void check_failed_with() const {
    CHECK(calls == 1);
    CHECK(value == 0);
    REQUIRE(error);
    CHECK(throws<Error>([&] { std::rethrow_exception(error); }));
  }
};

struct event_loop {
  void submit(record& seen, job fn, ts::request_options settings = {},
              asio::cancellation_slot slot = {}) {
    const auto handler = [this, &seen, slot](std::exception_ptr error, int value) {
      CHECK(io.get_executor().running_in_this_thread());
      CHECK_FALSE(slot.has_handler());
      seen = {seen.calls + 1, std::move(error), value};
    };
    ts::async_submit(*service, std::move(settings), std::move(fn),
                     asio::bind_cancellation_slot(slot, asio::bind_executor(io, handler)));
  }

  void run(std::function<asio::awaitable<void>()> coroutine) {
    asio::co_spawn(io, std::move(coroutine), [](std::exception_ptr error) { CHECK_FALSE(error); });
    io.run();
  }

  asio::io_context io;
  asio::cancellation_signal signal;
  support::sleepers sleeper;
  std::optional<ts::service> service{ts::service_options{.max_running = 1, .max_queued = 1}};
  record first;
  record second;
};

TEST_CASE_FIXTURE(event_loop, "a callback gets the value on its executor, and not before it runs") {
  submit(first, answer);
  service->drain();
  CHECK(first.calls == 0);
  io.run();
  CHECK(first.calls == 1);
  CHECK_FALSE(first.error);
  CHECK(first.value == 42);
}

TEST_CASE_FIXTURE(event_loop, "the io_context has work for as long as the request runs") {
  support::gate release;
  submit(first, [&] { return release.wait(), 1; });
  io.poll();
  CHECK_FALSE(io.stopped());
  release.arrive();
  io.run();
  CHECK(first.value == 1);
}

TEST_CASE_FIXTURE(event_loop, "a callback gets the request's own exception") {
  submit(first, fail);
  io.run();
  first.check_failed_with<planted_error>();
}

TEST_CASE_FIXTURE(event_loop, "a request keeps its timeout") {
  submit(first, [] { return ts::this_task::sleep_for(1h), 1; }, {.timeout = 1ms});
  io.run();
  first.check_failed_with<ts::timeout_error>();
}

TEST_CASE_FIXTURE(event_loop, "a request keeps its stop token beside a cancellation slot") {
  const std::stop_source stop;
  submit(first, sleeper.task(), {.stop = stop.get_token()}, signal.slot());
  sleeper.wait_until_asleep();
  stop.request_stop();
  io.run();
  first.check_failed_with<ts::cancelled_error>();
}

TEST_CASE_FIXTURE(event_loop, "a snapshot shows the request's name and the caller's file") {
  submit(first, sleeper.task(), {.name = "lookup"});
  sleeper.wait_until_asleep();
  CHECK(ts::to_text(ts::snapshot()).starts_with("\"lookup\" (async_submit.cpp:"));
}

TEST_CASE_FIXTURE(event_loop, "a rejection goes to the handler, after the call has returned") {
  submit(first, sleeper.task());
  sleeper.wait_until_asleep();
  submit(second, answer);
  record refused;
  // From inside the loop, where a dispatch would call the handler at once.
  asio::post(io, [&] {
    submit(refused, answer, {}, signal.slot());
    CHECK(refused.calls == 0);
    signal.emit(asio::cancellation_type::all);
    service->cancel();
  });
  io.run();
  refused.check_failed_with<ts::rejected_error>();
}

TEST_CASE_FIXTURE(event_loop, "a signal cancels a running request") {
  auto type = asio::cancellation_type::terminal;
  SUBCASE("terminal") {}
  SUBCASE("partial") { type = asio::cancellation_type::partial; }
  submit(first, sleeper.task(), {}, signal.slot());
  sleeper.wait_until_asleep();
  signal.emit(type);
  io.run();
  CHECK(sleeper.all_interrupted());
  first.check_failed_with<ts::cancelled_error>();
}

TEST_CASE_FIXTURE(event_loop, "a signal cancels a queued request, which never runs") {
  submit(first, sleeper.task());
  sleeper.wait_until_asleep();
  submit(second, fail, {}, signal.slot());
  signal.emit(asio::cancellation_type::terminal);
  io.run_one();
  second.check_failed_with<ts::cancelled_error>();
  CHECK(first.calls == 0);
}

TEST_CASE_FIXTURE(event_loop, "total cancellation, or a signal after the end, changes nothing") {
  support::gate release;
  submit(
      first, [&] { return release.wait(), 1; }, {}, signal.slot());
  signal.emit(asio::cancellation_type::total);
  release.arrive();
  service->drain();
  CHECK(signal.slot().has_handler());  // only the handler's executor may clear it
  signal.emit(asio::cancellation_type::terminal);
  io.run();
  CHECK(first.value == 1);
}

TEST_CASE_FIXTURE(event_loop, "destroying the service completes its operations as cancelled") {
  submit(first, sleeper.task());
  sleeper.wait_until_asleep();
  submit(second, answer, {}, signal.slot());
  service.reset();
  signal.emit(asio::cancellation_type::terminal);
  io.run();
  first.check_failed_with<ts::cancelled_error>();
  second.check_failed_with<ts::cancelled_error>();
}

TEST_CASE("an io_context that never runs destroys the handler and the value") {
  const auto shared = std::make_shared<int>();
  {
    asio::io_context io;
    ts::service service;
    ts::async_submit(
        service, [shared] { return std::shared_ptr(shared); },
        asio::bind_executor(io, [shared](std::exception_ptr, const std::shared_ptr<int>&) {
          FAIL_CHECK("it was called");
        }));
    service.drain();
  }
  CHECK(shared.use_count() == 1);
}

TEST_CASE_FIXTURE(event_loop, "the function, the value and the handler may be move-only") {
  const asio::io_context::strand older_kind(io);
  auto handler = [&, own = std::make_unique<int>(2)](std::exception_ptr,
                                                     std::unique_ptr<int> value) {
    CHECK(older_kind.running_in_this_thread());
    first.value = *own + *value;
  };
  ts::async_submit(
      *service, [own = std::make_unique<int>(40)]() mutable { return std::move(own); },
      asio::bind_executor(older_kind, std::move(handler)));
  io.run();
  CHECK(first.value == 42);
}

TEST_CASE("another thread may run the handlers, and destroy the io_context once run() returns") {
  ts::service service;
  for (int round = 0; round != 200; ++round) {
    asio::cancellation_signal signal;
    auto io = std::make_unique<asio::io_context>();
    bool on_strand = false;
    std::jthread runner;
    {
      const auto work = asio::make_work_guard(*io);
      const auto strand = asio::make_strand(*io);
      runner = std::jthread([io = std::move(io)]() mutable {
        io->run();
        io.reset();
      });
      const auto handler = [&, strand](std::exception_ptr, int) {
        on_strand = strand.running_in_this_thread();
      };
      ts::async_submit(
          service, answer,
          asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(strand, handler)));
    }
    runner.join();
    CHECK(on_strand);
    CHECK_FALSE(signal.slot().has_handler());
  }
}

TEST_CASE_FIXTURE(event_loop, "use_future gives the value, or rethrows") {
  const auto outcome_of = [&](job fn) {
    return ts::async_submit(*service, std::move(fn), asio::use_future).get();
  };
  CHECK(outcome_of(answer) == 42);
  CHECK(throws<planted_error>([&] { outcome_of(fail); }));
  std::future<void> nothing = ts::async_submit(
      *service, [](const std::stop_token& stop) { CHECK_FALSE(stop.stop_requested()); },
      asio::use_future);
  nothing.get();
  service->drain();
  CHECK(throws<ts::rejected_error>([&] { outcome_of(answer); }));
}

asio::awaitable<int> awaited(ts::service& service, job fn) {
  return ts::async_submit(service, std::move(fn), asio::use_awaitable);
}

template <std::derived_from<std::exception> Error, std::movable T>
asio::awaitable<void> check_throws(asio::awaitable<T> operation) {
  try {
    co_await std::move(operation);
    FAIL_CHECK("nothing was thrown");
  } catch (const Error&) {
  }
}

TEST_CASE_FIXTURE(event_loop, "co_await gives the value on the coroutine's executor, or rethrows") {
  run([&]() -> asio::awaitable<void> {
    first.value = co_await ts::async_submit(*service, answer, asio::use_awaitable);
    CHECK(io.get_executor().running_in_this_thread());
    co_await check_throws<planted_error>(awaited(*service, fail));
    service->drain();
    co_await check_throws<ts::rejected_error>(awaited(*service, answer));
  });
  CHECK(first.value == 42);
}

struct without_default {
  explicit without_default(int from) : number(from) {}
  int number;
};

without_default make_without_default() { return without_default(7); }

TEST_CASE_FIXTURE(event_loop, "a value without a default constructor comes in an optional") {
  run([&]() -> asio::awaitable<void> {
    const std::optional<without_default> made =
        co_await ts::async_submit(*service, make_without_default, asio::use_awaitable);
    first.value = made.value().number;
    service->drain();
    co_await check_throws<ts::rejected_error>(
        ts::async_submit(*service, make_without_default, asio::use_awaitable));
  });
  CHECK(first.value == 7);
}

TEST_CASE_FIXTURE(event_loop, "of a request and a timer, the first to end cancels the other") {
  asio::steady_timer timer(io, 1h);
  std::atomic<bool> has_unwound = false;
  const job stuck = [&] {
    asio::post(io, [&] { timer.cancel(); });
    support::wait_for_cancellation();
    support::give_others_a_chance();
    has_unwound = true;
    return 0;
  };
  // Rings once the request has begun. `||` would wait on after an error, so that is dropped.
  const auto alarm = [&]() -> asio::awaitable<void> {
    try {
      co_await timer.async_wait(asio::use_awaitable);
    } catch (const std::exception&) {
    }
  };
  run([&]() -> asio::awaitable<void> {
    const auto quick =
        co_await (awaited(*service, answer) || timer.async_wait(asio::use_awaitable));
    CHECK(std::get<0>(quick) == 42);
    const auto slow = co_await (awaited(*service, stuck) || alarm());
    CHECK(slow.index() == 1);
    CHECK(has_unwound);
  });
  service->drain();
  CHECK(service->stats().cancelled == 1);
}

}  // namespace

TEST_SUITE_END();
