#include <doctest/doctest.h>
#include <spdlog/sinks/base_sink.h>

#include <latch>
#include <mutex>
#include <stdexcept>
#include <taskscope/integration.hpp>
#include <taskscope/taskscope.hpp>

#include "awkward_text.hpp"
#include "captured_log.hpp"

namespace logging {

namespace ts = taskscope;
using namespace std::chrono_literals;
using lines = std::vector<std::string>;

// On a loaded machine any scope may be slow.
constexpr auto never = std::chrono::hours::max();

// The lines, without their times.
template <std::invocable Work>
lines logged_by(ts::log_options settings, Work work,
                spdlog::level::level_enum level = spdlog::level::info) {
  const captured_log log;
  log.logger->set_level(level);
  const ts::observation installed = ts::observe(ts::log_observer(log.logger, settings));
  work();
  lines all = log.lines();
  for (std::string& line : all) line = line.substr(0, line.find("; it was open for"));
  return all;
}

void fail() { throw std::runtime_error("boom"); }

void succeed() {
  auto scope = ts::open({.name = "fine"});
  scope.fork([] {});
  scope.join();
}

void fail_two_levels_down() {
  auto outer = ts::open({.name = "outer"});
  outer.fork([] {
    auto inner = ts::open({.name = "inner"});
    inner.fork(fail);
    inner.join();
  });
  CHECK_THROWS_AS(outer.join(), ts::failed_error);
}

void time_out_two_levels_up() {
  std::latch inner_is_open(1);
  auto outer = ts::open({.name = "outer"});
  outer.fork([&] {
    ts::within({.name = "inner"}, [&] {
      inner_is_open.count_down();
      ts::this_task::sleep_for(1h);
    });
  });
  ts::blocking([&] { inner_is_open.wait(); });
  CHECK_THROWS_AS(outer.join_until(std::chrono::steady_clock::now() + 1ms), ts::timeout_error);
}

void let_a_failure_pass() {
  auto scope = ts::open(ts::await_all{}, {.name = "lenient"});
  scope.fork(fail);
  scope.join();
}

void race() {
  auto scope = ts::open(ts::any_successful<int>{}, {.name = "race"});
  scope.fork([] { return 1; });
  scope.join();
}

TEST_CASE("scopes that go well log nothing") {
  CHECK(logged_by({.slow = never}, succeed).empty());
  CHECK(logged_by({.slow = never}, race).empty());
}

TEST_CASE("a failure is logged once, where it began") {
  CHECK(logged_by({.slow = never}, fail_two_levels_down) ==
        lines{R"(warning scope "outer/inner": subtask 0 failed: boom)"});
}

TEST_CASE("at debug level a failure is logged on its way up too") {
  const lines all = logged_by({.slow = never}, fail_two_levels_down, spdlog::level::debug);
  REQUIRE(all.size() == 2);
  CHECK(all[1].starts_with(R"(debug scope "outer": subtask 0 failed:)"));
}

TEST_CASE("a timeout is logged only by the scope that set the deadline") {
  CHECK(logged_by({.slow = never}, time_out_two_levels_up) ==
        lines{R"(warning scope "outer": timed out)"});
}

TEST_CASE("a slow scope is logged, unless its timeout is") {
  CHECK(logged_by({.slow = 0ms}, succeed) == lines{R"(warning scope "fine": slow)"});
  CHECK(logged_by({.slow = 0ms}, time_out_two_levels_up) ==
        lines{R"(warning scope "outer/inner": slow)", R"(warning scope "outer": timed out)"});
}

TEST_CASE("an error that no join reported is logged as an error") {
  CHECK(logged_by({.failures = false, .slow = never}, let_a_failure_pass) ==
        lines{R"(error scope "lenient": no join reported: boom)"});
}

TEST_CASE("other cancellations are logged on request") {
  CHECK(logged_by({.slow = never, .cancellations = true}, race) ==
        lines{R"(info scope "race": cancelled (joiner))"});
}

TEST_CASE("each kind of line can be turned off") {
  const ts::log_options silent{
      .failures = false, .timeouts = false, .slow = never, .unreported_errors = false};
  CHECK(logged_by(silent, let_a_failure_pass).empty());
  CHECK(logged_by(silent, time_out_two_levels_up).empty());
}

TEST_CASE("no name or message breaks a log line, or is taken for a format") {
  const lines all = logged_by({.slow = never}, [] {
    auto scope = ts::open({.name = awkward});
    scope.fork([] { throw std::runtime_error("{} %v\nerror forged"); });
    CHECK_THROWS_AS(scope.join(), ts::failed_error);
  });
  CHECK(all == lines{"warning scope \"" + awkward_in_logs +
                     R"(": subtask 0 failed: {} %v\nerror forged)"});
}

const ts::scoped_value<int> request;

class request_counter final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  int with_request = 0;
  int without = 0;

 private:
  void sink_it_(const spdlog::details::log_msg& /*message*/) override {
    ++(request.get_if() != nullptr ? with_request : without);
  }
  void flush_() override {}
};

TEST_CASE("every line is written under the scoped values of its scope, on any thread") {
  const auto counter = std::make_shared<request_counter>();
  const ts::observation installed = ts::observe(
      ts::log_observer(std::make_shared<spdlog::logger>("test", counter), {.slow = never}));
  request.with(7, [] {
    std::latch failing(1);
    auto scope = ts::open(ts::await_all{});
    scope.fork([&] {
      failing.count_down();
      fail();
    });
    ts::blocking([&] { failing.wait(); });  // so another thread runs it
    scope.join();
    scope.close();
    time_out_two_levels_up();
  });
  CHECK(counter->with_request == 3);
  CHECK(counter->without == 0);
}

TEST_CASE("a null logger is refused") {
  CHECK_THROWS_AS(static_cast<void>(ts::log_observer(nullptr)), std::invalid_argument);
  CHECK_THROWS_AS(static_cast<void>(ts::with_scope_path(nullptr)), std::invalid_argument);
}

}  // namespace logging
