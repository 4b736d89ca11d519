#include <arpa/inet.h>
#include <doctest/doctest.h>

#include <future>
#include <set>
#include <sstream>

#include "running_server.hpp"

namespace server {

using doctest::Contains;
using nlohmann::json;

constexpr const char* patient = "--budget-ms=3600000";

// Three files, and so three shards.
struct small_site {
  small_site() {
    folder.write("a", "a needle\n");
    folder.write("b", "hay\none neadle\n");
    folder.write("c \"\xff", "NEEDLE\n");
  }

  scratch_folder folder;
};

// A client that sends exactly the bytes given, and then waits.
class raw_client {
 public:
  raw_client(const running_server& site, const std::string& bytes) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(site.port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    REQUIRE(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    write(bytes);
  }
  raw_client(const raw_client&) = delete;
  raw_client& operator=(const raw_client&) = delete;
  ~raw_client() { close(socket_); }

  void write(const std::string& bytes) const {
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  [[nodiscard]] std::string status_line() const {
    std::string line;
    for (char byte = 0; recv(socket_, &byte, 1, 0) == 1 && byte != '\r';) line += byte;
    return line;
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

http_reply find_needle(const running_server& site, const httplib::Headers& headers = {}) {
  return site.get("/search", {{"q", "needle"}}, headers);
}

void check_error(const http_reply& reply, int status, const char* message) {
  REQUIRE(reply.status == status);
  CHECK(reply.json().at("error").get<std::string>().c_str() == Contains(message));
  CHECK(reply.json().at("request").dump() == reply.request_id);
}

// Returns once the request hangs in the stalled shard.
std::future<http_reply> start_stuck_request(const running_server& site) {
  auto reply = std::async(std::launch::async, [&] { return find_needle(site); });
  wait_until(
      [&] { return site.get("/debug/scopes").body.find("read shard") != std::string::npos; });
  return reply;
}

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
    CHECK(ids.insert(reply.request_id).second);
  };
  check(site.get("/search"), 400, "give a query");
  check(site.get("/search", {{"q", ""}}), 400, "empty");
  check(site.get("/search", {{"q", "caf\xe9"}}), 400, "not UTF-8");
  check(site.get("/search", {{"q", "abc"}, {"edits", "3"}}), 400, "at most 2");
  check(site.get("/search", {{"q", "abc"}, {"edits", "-1"}}), 400, "edits must be");
  check(find_needle(site, {{"X-Budget-Ms", "5s"}}), 400, "X-Budget-Ms must be");
  check(site.get("/debug/scopes", {{"format", "xml"}}), 400, "text, json or dot");
  check(site.get("/debug/trace"), 404, "no such page");
  check(site.post("/search", ""), 405, "use GET");
  CHECK(raw_client(site, "nonsense\r\n\r\n").status_line() == "HTTP/1.1 400 Bad Request");
}

TEST_CASE_FIXTURE(small_site, "oversized input is refused before any search, and a body unread") {
  // A search would hang here, and so would reading these bodies, which never come.
  const running_server site(folder.path(), {patient, "--stall-shard=0"});
  check_error(site.get("/search", {{"q", std::string(129, 'a')}}), 400, "the limit is 128");
  check_error(site.get("/search", {{"q", std::string(9000, 'a')}}), 414, "too long");
  for (const std::string header : {"Content-Length: 9000000000", "Transfer-Encoding: chunked"}) {
    CHECK(raw_client(site, "POST /search HTTP/1.1\r\n" + header + "\r\n\r\n")
              .status_line()
              .starts_with("HTTP/1.1 413"));
  }
}

TEST_CASE_FIXTURE(small_site, "every log line of a request has its id, from whichever thread") {
  const running_server site(folder.path(), {"--budget-ms=100", "--stall-shard=0", "--verbose"});
  const std::size_t start = site.process.output().size();
  const std::string id = find_needle(site).request_id;
  std::istringstream log(site.process.output().substr(start));
  int lines = 0;
  for (std::string line; std::getline(log, line); ++lines) {
    CHECK(line.c_str() == Contains((" id=" + id + " [").c_str()));
  }
  CHECK(lines >= 2);
}

TEST_CASE_FIXTURE(small_site, "the debug pages show a stuck request, and Ctrl-C cancels it") {
  running_server site(folder.path(), {patient, "--stall-shard=1", "--trace"});
  std::future<http_reply> stuck = start_stuck_request(site);

  const json request = site.get("/debug/scopes", {{"format", "json"}}).json().at(0);
  CHECK(request.at("children").at(0).at("children").at(0).at("name") == "read shard 1");
  CHECK(site.get("/debug/scopes", {{"format", "dot"}}).body.c_str() == Contains("n1 -> n2"));
  CHECK(site.get("/debug/trace").body.c_str() == Contains("/shards/read shard 1"));

  site.process.send(SIGINT);
  const http_reply reply = stuck.get();
  check_error(reply, 503, "shutting down");
  CHECK(request.at("name") == "request " + reply.request_id);
  CHECK(site.process.wait() == 0);
}

TEST_CASE_FIXTURE(small_site,
                  "a client that never finishes its request does not hold up the exit") {
  running_server site(folder.path(), {patient});
  const raw_client endless(site, "GET /sea");
  CHECK(find_needle(site).status == 200);
  site.process.send(SIGTERM);
  wait_until([&] {
    endless.write("a");  // so the server's read never times out
    return site.process.has_ended();
  });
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
