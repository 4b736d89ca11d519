// How a request ends: its done, the counts, and errors that nobody takes.

#include <sys/resource.h>

#include "prelude.hpp"
#include "support/child.hpp"

namespace services::completion {

std::string ending_of(const ts::outcome<int>& ended) {
  try {
    return std::to_string(ended.get());
  } catch (const ts::timeout_error&) {
    return "timeout";
  } catch (const ts::cancelled_error&) {
    return "cancelled";
  } catch (const planted_error& error) {
    return error.what();
  }
}

auto noting_in(journal& endings) {
  return [&endings](const ts::outcome<int>& ended) { endings.note(ending_of(ended)); };
}

TEST_CASE("done is called once however the request ends, and each ending is counted") {
  journal endings;
  sleepers nap;
  ts::service service;
  service.submit(returning(7), noting_in(endings)).wait();
  CHECK(stats_of(service) == "1 succeeded");
  service.submit(throwing("bad"), noting_in(endings)).wait();
  service.submit({.timeout = 0s}, returning(1), noting_in(endings)).wait();
  const auto sleeping = service.submit(nap.task(), noting_in(endings));
  nap.wait_until_asleep();
  CHECK(stats_of(service) == "1 running, 1 succeeded, 1 failed, 1 timed out");
  sleeping.cancel();
  sleeping.cancel();
  service.drain();
  CHECK(endings.text() == "7 bad timeout cancelled");
  CHECK(stats_of(service) == "1 succeeded, 1 failed, 1 timed out, 1 cancelled");
}

TEST_CASE("a request that passes on an inner timeout or cancellation has failed") {
  ts::service service;
  const auto timed = service.submit({.timeout = 1h}, [] { ts::within({.timeout = 0s}, [] {}); });
  const auto stopped = service.submit([] {
    std::stop_source source;
    source.request_stop();
    ts::within({.stop = source.get_token()}, [] {});
  });
  CHECK_THROWS_AS(timed.get(), ts::timeout_error);
  CHECK_THROWS_AS(stopped.get(), ts::cancelled_error);
  CHECK(stats_of(service) == "2 failed");
}

TEST_CASE("done comes after the function's captures are gone, and before the ticket is ready") {
  lifetime function;
  lifetime callback;
  gate in_done;
  gate may_return;
  jammed_service service;
  const auto request = service.submit([held = function.token()] {},
                                      [&, held = callback.token()](const ts::outcome<void>&) {
                                        CHECK(function.alive() == 0);
                                        in_done.arrive();
                                        may_return.wait();
                                      });
  SUBCASE("after it has run") { service.open(); }
  SUBCASE("from the queue") { request.cancel(); }
  in_done.hold();
  CHECK(!request.wait_for(1ms));
  CHECK(request.state() == unavailable);
  may_return.arrive();
  request.wait();
  CHECK(callback.alive() == 0);
}

TEST_CASE("done is not cancelled with its request, and may open scopes, wait and submit") {
  sleepers nap;
  std::optional<ts::ticket<int>> follower;
  jammed_service service;
  const auto done = [&](const ts::outcome<int>& /*ended*/) {
    CHECK(!this_task::is_cancelled());
    CHECK(!this_task::deadline());
    gate both(2);
    const auto meet = [&] { both.arrive_and_wait(); };
    ts::all(meet, meet);
    this_task::yield();
    follower = service.submit(returning(7));
  };
  const auto request = service.submit({.timeout = 1h}, nap.task(), done);
  SUBCASE("after it has run") {
    service.open();
    nap.wait_until_asleep();
  }
  SUBCASE("from the queue") {}
  request.cancel();
  request.wait();
  service.open();
  CHECK(follower.value().get() == 7);
}

TEST_CASE("a slow done keeps no other request from ending in the queue") {
  constexpr int count = 3;
  gate all_in_done(count);
  jammed_service service;
  for (int index = 0; index != count; ++index) {
    service.submit({.timeout = 1ms}, returning(1), [&](const ts::outcome<int>& /*ended*/) {
      all_in_done.arrive();
      all_in_done.hold();
    });
  }
  all_in_done.hold();
  CHECK(all_in_done.is_open());
}

TEST_CASE("done is called once when a start, a deadline and three kinds of cancel race") {
  constexpr std::size_t count = 600;
  std::vector<std::atomic<int>> answers(count);
  ts::service service;
  for (std::size_t index = 0; index != count; ++index) {
    std::stop_source source;
    const auto request = service.submit(
        {.timeout = std::chrono::microseconds(index % 97), .stop = source.get_token()},
        [] { ts::all(returning(1), returning(2)); },
        [&answers, index](const ts::outcome<void>& /*ended*/) { ++answers[index]; });
    compute_for(std::chrono::microseconds(index % 31));
    if (index % 2 == 0) request.cancel();
    if (index % 3 == 0) source.request_stop();
    if (index % 7 == 0) service.cancel();
  }
  service.drain();
  CHECK(std::ranges::all_of(answers, [](const std::atomic<int>& calls) { return calls == 1; }));
  const ts::service_stats stats = service.stats();
  CHECK(stats.succeeded + stats.timed_out + stats.cancelled == count);
  CHECK(stats.queued + stats.running == 0);
}

struct listener : ts::observer {
  void on_unreported_error(const ts::scope_view& scope, const std::exception_ptr& error) override {
    heard.note(std::string(scope.name()) + ':' + ts::message_of(error));
  }
  journal heard;
};

TEST_CASE("an observer hears once of each error that neither done nor a ticket takes") {
  const auto errors = std::make_shared<listener>();
  const ts::observation installed = ts::observe(errors);
  std::string expected = "query:bad";
  ts::service service({.name = "query"});
  SUBCASE("the ticket was dropped") { service.submit(throwing("bad")); }
  SUBCASE("the ticket was only waited for") {
    const auto request = service.submit(throwing("bad"));
    service.drain();
    request.wait();
    CHECK(errors->heard.text().empty());
  }
  SUBCASE("done threw it") {
    const auto done = [](const ts::outcome<int>& /*ended*/) { throw planted_error("bad"); };
    CHECK_NOTHROW(service.submit(returning(1), done).get());
  }
  SUBCASE("it was thrown after a cancellation") {
    gate started;
    const auto request = service.submit(outlasting(started, "bad"));
    started.hold();
    request.cancel();
    CHECK(reason_of(request) == cancel_reason::requested);
  }
  SUBCASE("but not if a ticket took it") {
    const auto request = service.submit(throwing("bad"));
    CHECK_THROWS_AS(request.get(), planted_error);
    expected = "";
  }
  SUBCASE("but not if done took it") {
    service.submit(throwing("bad"), [](const ts::outcome<int>& /*ended*/) {});
    expected = "";
  }
  service.drain();
  CHECK(errors->heard.text() == expected);
}

TEST_CASE("child process" * doctest::skip()) {
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  auto service = std::make_unique<ts::service>(ts::service_options{.name = "search"});
  SUBCASE("untaken") {
    for (const char* message : {"first\nline", "second"}) {
      ts::service brief;
      brief.submit({.name = "query"}, throwing(message)).wait();
    }
  }
  SUBCASE("destroyed") {
    gate submitted;
    const auto request = service->submit([&] {
      submitted.wait();
      service.reset();
    });
    submitted.arrive();
    request.wait();
  }
}

TEST_CASE("with no observer an untaken error is written once for each place, as one line") {
  const child untaken("untaken");
  CHECK(untaken.status == 0);
  check_says(std::runtime_error(untaken.output), {"query", "completion.cpp", "first\\nline"});
  CHECK(untaken.output.find("second") == std::string::npos);
}

TEST_CASE("a request that destroys its service ends the program with its name and the fix") {
  child("destroyed").check_aborted_with({"search", "its own requests", "outlives"});
}

}  // namespace services::completion
