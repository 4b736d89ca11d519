// The example server's pages.

#include <doctest/doctest.h>

#include <set>
#include <sstream>

#include "../awkward_text.hpp"
#include "small_site.hpp"

namespace server {

using doctest::Contains;
using nlohmann::json;

TEST_CASE_FIXTURE(small_site, "a search answers with the best hits first") {
  const running_server site(folder.path(), {patient});
  const http_reply reply = find_needle(site);
  REQUIRE(reply.status == 200);
  const json answer = reply.json();
  CHECK(answer.at("complete") == true);
  CHECK(answer.at("hit_count") == 3);
  CHECK(answer.at("hits").at(1).at("file") == folder.path("c \"\uFFFD"));
  CHECK(answer.at("hits").at(2) ==
        json{{"file", folder.path("b")}, {"line", 2}, {"edits", 1}, {"text", "one neadle"}});
  CHECK(site.get("/search", {{"q", "needle"}, {"edits", "0"}}).json().at("hit_count") == 2);
}

TEST_CASE_FIXTURE(small_site, "a header shortens the budget, and cannot lengthen it") {
  const running_server site(folder.path(), {patient});
  CHECK(find_needle(site, {{"X-Budget-Ms", "600000"}}).json().at("budget_ms") == 600'000);
  CHECK(find_needle(site, {{"X-Budget-Ms", "4000000000"}}).json().at("budget_ms") == 3'600'000);
  check_error(find_needle(site, {{"X-Budget-Ms", "0"}}), 504, "budget");
}

TEST_CASE_FIXTURE(small_site, "when time runs out, the answer has the shards that finished") {
  const running_server site(folder.path(), {patient, "--stall-shard=0"});
  json answer;
  // On a loaded machine the healthy shards, or the answer itself, may be late as well.
  wait_until([&] {
    answer = find_needle(site, {{"X-Budget-Ms", "200"}}).json();
    return answer.value("shards_searched", 0) == 2;
  });
  CHECK(answer.at("complete") == false);
  CHECK(answer.at("shards") == 3);
  CHECK(answer.at("hit_count") == 2);
  CHECK(site.process.output().c_str() == Contains("/shards\": timed out"));
}

TEST_CASE_FIXTURE(small_site, "a bad request is told what is wrong, under an id of its own") {
  const running_server site(folder.path(), {patient});
  std::set<std::string> ids;
  const auto check = [&](const http_reply& reply, int status, const char* message) {
    check_error(reply, status, message);
    CHECK(ids.insert(reply.request_id()).second);
  };
  check(site.get("/search"), 400, "give a query");
  check(site.get("/search", {{"q", ""}}), 400, "empty");
  check(site.get("/search", {{"q", "caf\xe9"}}), 400, "not UTF-8");
  check(site.get("/search", {{"q", "abc"}, {"edits", "3"}}), 400, "at most 2");
  check(site.get("/search", {{"q", "abc"}, {"edits", "-1"}}), 400, "edits must be");
  check(find_needle(site, {{"X-Budget-Ms", "5s"}}), 400, "X-Budget-Ms must be");
  check(site.get("/debug/scopes", {{"format", "xml"}}), 400, "text, json or dot");
  check(site.get("/debug/trace"), 404, "no such page");
  check(site.send("POST /search HTTP/1.1\r\nContent-Length: 0\r\n\r\n"), 405, "use GET");
  check(site.get("/search?q=100%"), 400, "%25");
  check(site.get("/search", {{"q", std::string(129, 'a')}}), 400, "the limit is 128");
  check(site.send("nonsense\r\n\r\n"), 400, "not valid HTTP");
}

TEST_CASE_FIXTURE(small_site, "a query may be escaped as forms, browsers or curl escape it") {
  folder.write("d", "café | a+b 5%\n");
  const running_server site(folder.path(), {patient});
  for (const std::string query :
       {"caf%C3%A9%20%7C%20a%2Bb%205%25", "caf%c3%a9+|+a%2bb+5%25", "café+|"}) {
    const json answer = site.get("/search?edits=0&q=" + query).json();
    CHECK_MESSAGE(answer.value("hit_count", 0) == 1, query);
  }
  CHECK(site.get("http://localhost/%73earch?q=needle").status == 200);
}

TEST_CASE_FIXTURE(small_site, "a client's text stays text in JSON, headers and the log") {
  const running_server site(folder.path(), {patient});
  const http_reply echo =
      site.get("/search", {{"q", "needle"}, {"edits", "\r\nX-Made: up" + awkward}});
  check_error(echo, 400, "\r\nX-Made: upa\"b\\c\nd");
  CHECK_FALSE(echo.headers.contains("X-Made"));
  CHECK(echo.headers.at("X-Content-Type-Options") == "nosniff");
  CHECK(site.get("/search?q=\"{}\xff").status == 400);
  CHECK(site.process.output().c_str() == Contains(R"(GET /search?q=\"{}\xff: 400)"));
}

TEST_CASE_FIXTURE(small_site, "a Range header is ignored, and the answer is whole") {
  const running_server site(folder.path(), {patient});
  const http_reply reply = find_needle(site, {{"Range", "bytes=0-9"}});
  CHECK(reply.status == 200);
  CHECK(reply.json().at("hit_count") == 3);
}

TEST_CASE_FIXTURE(small_site, "/metrics counts in Prometheus's text format") {
  const running_server site(folder.path(), {patient});
  CHECK(find_needle(site).status == 200);
  CHECK(find_needle(site, {{"X-Budget-Ms", "0"}}).status == 504);
  wait_for_metric(site, R"(search_requests_total{outcome="succeeded"} 1)");
  wait_for_metric(site, R"(search_requests_total{outcome="timed_out"} 1)");
  wait_for_metric(site, R"(http_responses_total{code="504"} 1)");
  wait_for_metric(site, "http_connections_open 1");

  const http_reply reply = site.get("/metrics");
  CHECK(reply.headers.at("Content-Type").starts_with("text/plain; version=0.0.4"));
  CHECK(reply.body.ends_with('\n'));
  std::istringstream lines(reply.body);
  std::string family;
  for (std::string line; std::getline(lines, line);) {
    INFO(line);
    if (line.starts_with("# TYPE ")) {
      family = line.substr(7, line.rfind(' ') - 7);
      CHECK(line.ends_with(family.ends_with("_total") ? " counter" : " gauge"));
    } else if (!line.starts_with("# HELP ")) {
      CHECK(line.substr(0, line.find_first_of("{ ")) == family);
      CHECK(line.find_first_not_of("0123456789", line.find(' ') + 1) == std::string::npos);
    }
  }
}

TEST_CASE_FIXTURE(small_site, "every log line of a request has its id, from whichever thread") {
  const running_server site(folder.path(), {"--budget-ms=100", "--stall-shard=0", "--verbose"});
  const std::size_t start = site.process.output().size();
  const std::string id = find_needle(site).request_id();
  std::istringstream log(site.process.output().substr(start));
  int lines = 0;
  for (std::string line; std::getline(log, line); ++lines) {
    // The service's own scope opens before the id is bound, so that one is known by its name.
    if (line.find("scope \"request " + id + "\":") != std::string::npos) continue;
    CHECK(line.c_str() == Contains((" id=" + id + " [").c_str()));
  }
  CHECK(lines >= 2);
}

TEST_CASE_FIXTURE(small_site, "the debug pages show a stuck request, and Ctrl-C cancels it") {
  running_server site(folder.path(), {patient, "--stall-shard=1", "--trace"});
  http_client stuck(site.port, needle_request());
  wait_for_text(site, "/debug/scopes", "read shard");

  const json request = site.get("/debug/scopes", {{"format", "json"}}).json().at(0);
  CHECK(request.at("children").at(0).at("children").at(0).at("name") == "read shard 1");
  CHECK(site.get("/debug/scopes", {{"format", "dot"}}).body.c_str() == Contains("n1 -> n2"));
  CHECK(site.get("/debug/trace").body.c_str() == Contains("/shards/read shard 1"));

  site.process.send(SIGINT);
  const http_reply reply = stuck.read_reply();
  check_error(reply, 503, "shutting down");
  CHECK(request.at("name") == "request " + reply.request_id());
  CHECK(site.process.wait() == 0);
}

TEST_CASE_FIXTURE(small_site, "a second server on the same port is refused") {
  const running_server site(folder.path(), {});
  child_process second({example("server"), folder.path(), "--port=" + std::to_string(site.port)});
  wait_until([&] { return second.has_ended(); });
  CHECK(second.wait() == 1);
  CHECK(second.output().c_str() == Contains("choose another with --port"));
}

}  // namespace server
