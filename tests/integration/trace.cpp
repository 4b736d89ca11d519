#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <system_error>
#include <taskscope/integration.hpp>
#include <taskscope/taskscope.hpp>

#include "awkward_text.hpp"

namespace trace {

namespace ts = taskscope;
using namespace std::chrono_literals;
using nlohmann::json;

struct recording {
  explicit recording(std::size_t max_events = 1000)
      : recorder(std::make_shared<ts::trace_recorder>(max_events)),
        installed(ts::observe(recorder)) {}

  [[nodiscard]] json events() const { return json::parse(recorder->to_json()).at("traceEvents"); }

  [[nodiscard]] json only(const std::string& name) const {
    json matches = json::array();
    for (const json& event : events()) {
      if (event.at("name") == name) matches.push_back(event);
    }
    REQUIRE(matches.size() == 1);
    return matches[0];
  }

  std::shared_ptr<ts::trace_recorder> recorder;
  ts::observation installed;
};

double end_of(const json& slice) {
  return slice.at("ts").get<double>() + slice.at("dur").get<double>();
}

void run_subtasks(const std::string& name, int count) {
  auto scope = ts::open({.name = name});
  for (int index = 0; index != count; ++index) scope.fork([] {});
  scope.join();
}

TEST_CASE("each subtask is a slice on the thread that ran it, within its scope's") {
  const recording trace;
  auto scope =
      ts::open(ts::all_successful<pid_t>{}, {.name = "work", .threads = ts::named_threads("t")});
  for (int index = 0; index != 3; ++index) scope.fork([] { return gettid(); });
  const std::vector<pid_t> threads = scope.join();
  scope.close();

  const json whole = trace.only("work");
  CHECK(whole.at("tid") == gettid());
  for (std::size_t index = 0; index != threads.size(); ++index) {
    const json slice = trace.only("work #" + std::to_string(index));
    CHECK(slice.at("ph") == "X");
    CHECK(slice.at("tid") == threads[index]);
    CHECK(slice.at("args") == json{{"scope", whole.at("args").at("scope")}, {"state", "success"}});
    CHECK(slice.at("ts") >= whole.at("ts"));
    CHECK(end_of(slice) <= end_of(whole) + 0.01);
  }
}

TEST_CASE("a failure shows its message, and the cancellation that it caused") {
  const recording trace;
  auto scope = ts::open({.name = awkward});
  scope.fork([] { throw std::runtime_error("bad\n\"\xff"); });
  CHECK_THROWS_AS(scope.join(), ts::failed_error);
  scope.close();

  const json failure = trace.only(awkward_in_json + " #0").at("args");
  CHECK(failure.at("state") == "failed");
  CHECK(failure.at("error") == "bad\n\"\uFFFD");
  CHECK(trace.only("cancel: joiner").at("args").at("path") == awkward_in_json);
  CHECK(trace.only(awkward_in_json).at("args").at("cancelled") == "joiner");
}

TEST_CASE("a cancellation shows its cause, where it began and where it was inherited") {
  const recording trace;
  std::stop_source source;
  auto scope = ts::open({.name = "outer", .stop = source.get_token()});
  scope.fork([&] { ts::within({.name = "inner"}, [&] { source.request_stop(); }); });
  CHECK_THROWS_AS(scope.join(), ts::cancelled_error);
  scope.close();

  json inherited;
  for (const json& event : trace.events()) {
    if (event.at("ph") != "i") continue;
    CHECK(event.at("args").at("cause") == "stop_token");
    inherited[event.at("args").at("path").get<std::string>()] = event.at("args").at("inherited");
  }
  CHECK(inherited == json{{"outer", false}, {"outer/inner", true}});
  CHECK(trace.only("outer #0").at("args").at("state") == "unavailable");
}

TEST_CASE("work that has not ended is in the trace, marked unfinished") {
  const recording trace;
  auto scope = ts::open({.name = "stuck"});
  auto seen = scope.fork([&] { return trace.events(); });
  scope.join();
  REQUIRE(seen.get().size() == 2);
  for (const json& event : seen.get()) CHECK(event.at("args").at("unfinished") == true);
}

TEST_CASE("only the latest events are kept, and the rest are counted") {
  const recording trace(10);
  run_subtasks("flood", 1000);
  CHECK(trace.recorder->dropped() == 2002 - 10);
  CHECK(json::parse(trace.recorder->to_json()).at("otherData").at("dropped_events") == 2002 - 10);
  CHECK(trace.events().size() <= 10);
  CHECK(trace.only("flood").at("args").at("began_earlier") == true);
}

TEST_CASE("a huge name takes no more room than a long one") {
  const recording trace;
  run_subtasks(std::string(100'000, 'x'), 0);
  CHECK(trace.only(std::string(200, 'x') + "...").at("cat") == "scope");
}

TEST_CASE("the trace can be read while other threads record") {
  const recording trace(64);
  auto scope = ts::open({.threads = ts::named_threads("t")});
  for (int writer = 0; writer != 2; ++writer) scope.fork([] { run_subtasks("busy", 2000); });
  for (int round = 0; round != 20; ++round) CHECK(trace.events().size() <= 64);
  scope.join();
}

TEST_CASE("save writes the trace, or says why it cannot") {
  const recording trace;
  run_subtasks("saved", 1);
  const std::string path =
      std::filesystem::temp_directory_path() / ("taskscope-trace-" + std::to_string(getpid()));
  trace.recorder->save(path);
  CHECK(json::parse(std::ifstream(path)).at("traceEvents") == trace.events());
  CHECK_THROWS_WITH_AS(trace.recorder->save(path + "/below"), doctest::Contains("/below\""),
                       std::system_error);
  std::filesystem::remove(path);
  CHECK_THROWS_AS(trace.recorder->save("/dev/full"), std::system_error);
}

TEST_CASE("a recorder without room is refused") {
  CHECK_THROWS_AS(ts::trace_recorder(0), std::invalid_argument);
}

}  // namespace trace
