#include <doctest/doctest.h>
#include <spdlog/async.h>
#include <spdlog/pattern_formatter.h>

#include <taskscope/integration.hpp>
#include <taskscope/taskscope.hpp>

#include "awkward_text.hpp"
#include "captured_log.hpp"

namespace scope_path_flag {

namespace ts = taskscope;
using lines = std::vector<std::string>;

void log_outside_and_inside(spdlog::logger& logger, const std::string& inner_name = "inner") {
  logger.info("outside");
  auto scope = ts::open({.name = "outer"});
  scope.fork([&] { ts::within({.name = inner_name}, [&] { logger.info("inside"); }); });
  scope.join();
}

lines with_pattern(const std::string& pattern, const std::string& inner_name = "inner") {
  const captured_log log;
  log.logger->set_formatter(ts::scope_path_formatter(pattern));
  log_outside_and_inside(*log.logger, inner_name);
  return log.lines();
}

// `use` gets an asynchronous logger, whose queue is drained on return.
template <std::invocable<std::shared_ptr<spdlog::logger>> Use>
lines asynchronously(Use use) {
  const captured_log log;
  auto pool = std::make_shared<spdlog::details::thread_pool>(std::size_t{64}, std::size_t{1});
  // Kept until the pool has ended: ThreadSanitizer cannot see libspdlog let go of its references.
  const auto logger = std::make_shared<spdlog::async_logger>("later", log.sink, pool);
  use(logger);
  pool.reset();
  return log.lines();
}

TEST_CASE("the flag gives the path of the task that logs") {
  CHECK(with_pattern("[%*] %v") == lines{"[] outside", "[outer/inner] inside"});
}

TEST_CASE("the flag is padded and cut like any other") {
  CHECK(with_pattern("[%13*]").at(1) == "[  outer/inner]");
  CHECK(with_pattern("[%-13*]").at(1) == "[outer/inner  ]");
  CHECK(with_pattern("[%=13*]").at(1) == "[ outer/inner ]");
  CHECK(with_pattern("[%7!*]", "été").at(1) == "[outer/é]");
}

TEST_CASE("no name breaks the line that the flag is on") {
  CHECK(with_pattern("%*", awkward) == lines{"", "outer/" + awkward_in_logs});
}

TEST_CASE("the flag can be added to a user's formatter, under any letter") {
  const captured_log log;
  spdlog::pattern_formatter formatter;
  ts::add_scope_path_flag(formatter, 'q');
  formatter.set_pattern("%q|%v");
  log.logger->set_formatter(formatter.clone());
  log_outside_and_inside(*log.logger);
  CHECK(log.lines() == lines{"|outside", "outer/inner|inside"});
}

TEST_CASE("on an asynchronous logger the flag says that it does not know") {
  CHECK(asynchronously([](const std::shared_ptr<spdlog::logger>& logger) {
          logger->set_formatter(ts::scope_path_formatter("[%*] %v"));
          log_outside_and_inside(*logger);
        }) == lines{"[?] outside", "[?] inside"});
}

TEST_CASE("with_scope_path carries the path to an asynchronous logger") {
  CHECK(asynchronously([](const std::shared_ptr<spdlog::logger>& logger) {
          logger->set_level(spdlog::level::debug);
          const auto front = ts::with_scope_path(logger);
          front->set_pattern("%n %l %v");
          front->debug("{}", "{}");
          log_outside_and_inside(*front, awkward);
        }) == lines{"later debug {}", "later info outside",
                    "later info [outer/" + awkward_in_logs + "] inside"});
}

}  // namespace scope_path_flag
