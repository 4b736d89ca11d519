// The five joiners that Java has too, each sending a notification by mail, sms and push.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>
#include <string_view>
#include <taskscope/taskscope.hpp>
#include <vector>

#include "expect.hpp"

namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

// Prints events with the time since it was made. Any thread may call it.
class timeline {
 public:
  explicit timeline(std::string_view title) { fmt::print("{}\n", title); }

  void note(std::string_view who, std::string_view what) const {
    const auto time = std::chrono::round<milliseconds>(steady_clock::now() - start_);
    fmt::print("  {:4} ms  {:<5} {}\n", time.count(), who, what);
  }

  // Stands in for a remote call. Sleepers hold no worker, so they overlap even on one core.
  std::string send(const std::string& channel, milliseconds latency) const {
    wait(channel, latency);
    note(channel, "answers");
    return channel;
  }

  std::string fail(const std::string& channel, milliseconds latency) const {
    wait(channel, latency);
    note(channel, "throws");
    throw std::runtime_error(channel + " is down");
  }

 private:
  void wait(std::string_view channel, milliseconds latency) const {
    note(channel, fmt::format("starts, and needs {} ms", latency.count()));
    try {
      ts::this_task::sleep_for(latency);
    } catch (const ts::cancelled_error&) {
      note(channel, "is cancelled");
      throw;
    }
  }

  steady_clock::time_point start_ = steady_clock::now();
};

void await_all_successful() {
  const timeline log("await_all_successful, the default: results of mixed types, in their handles");
  auto scope = ts::open();
  auto user = scope.fork([&] { return log.send("user", 100ms); });
  auto order = scope.fork([&] { return log.send("order", 150ms).size(); });
  scope.join();
  log.note("join", fmt::format("returns; the handles hold \"{}\" and {}", user.get(), order.get()));
  expect(!scope.is_cancelled(), "nothing is cancelled when all succeed");
}

void await_all() {
  const timeline log("\nawait_all: a failure disturbs nobody");
  auto scope = ts::open(ts::await_all{});
  auto mail = scope.fork([&] { return log.send("mail", 300ms); });
  auto sms = scope.fork([&] { return log.send("sms", 300ms); });
  auto push = scope.fork([&] { return log.fail("push", 120ms); });
  scope.join();
  log.note("join", "returns; push's handle holds the error: " + ts::message_of(push.error()));
  expect(mail.get() == "mail" && sms.get() == "sms", "mail and sms are sent");
  expect(push.state() == ts::subtask_state::failed, "push fails");
}

void all_successful() {
  const timeline log("\nall_successful: the first failure cancels the rest");
  auto scope = ts::open(ts::all_successful<std::string>{}, {.name = "notify"});
  scope.fork([&] { return log.send("mail", 800ms); });
  scope.fork([&] { return log.send("sms", 800ms); });
  scope.fork([&] { return log.fail("push", 120ms); });
  try {
    scope.join();
    expect(false, "join throws");
  } catch (const ts::failed_error& error) {
    log.note("join", fmt::format("throws failed_error: {}", error.what()));
    expect(ts::message_of(error.cause()) == "push is down", "the cause is push's own error");
  }
}

void any_successful() {
  const timeline log("\nany_successful: the first success cancels the rest");
  auto scope = ts::open(ts::any_successful<std::string>{});
  scope.fork([&] { return log.send("mail", 600ms); });
  scope.fork([&] { return log.send("sms", 150ms); });
  scope.fork([&] { return log.send("push", 900ms); });
  log.note("join", fmt::format("returns \"{}\"", scope.join()));
  expect(scope.is_cancelled(), "the winner cancels the scope");
}

void all_until() {
  const timeline log("\nall_until: a predicate says when it is enough, here at two successes");
  const auto succeeded = [](const ts::outcome<std::string>& ended) {
    return ended.state() == ts::subtask_state::success;
  };
  int successes = 0;  // the predicate runs for one outcome at a time, so this needs no lock
  auto scope = ts::open(ts::all_until<std::string>(
      [&](const ts::outcome<std::string>& ended) { return succeeded(ended) && ++successes == 2; }));
  scope.fork([&] { return log.send("mail", 100ms); });
  scope.fork([&] { return log.send("sms", 200ms); });
  scope.fork([&] { return log.send("push", 800ms); });
  const std::vector<ts::outcome<std::string>> outcomes = scope.join();

  std::string summary = "returns";
  for (const auto& ended : outcomes) {
    summary += succeeded(ended) ? fmt::format(" \"{}\"", ended.get()) : " unavailable";
  }
  log.note("join", summary);
  expect(std::ranges::count_if(outcomes, succeeded) == 2, "exactly two succeed");
}

}  // namespace

int main() try {
  await_all_successful();
  await_all();
  all_successful();
  any_successful();
  all_until();
} catch (const std::exception& error) {
  fmt::print(stderr, "tour: {}\n", error.what());
  return 1;
}
