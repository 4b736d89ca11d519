// The example server's limits, and how it treats clients that are slow, many or gone.

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <deque>
#include <optional>
#include <string>

#include "small_site.hpp"

namespace server_connections {

constexpr const char* never_idle = "--idle-ms=3600000";

// Every search hangs. The first holds the only place to run, and the second the only one to wait.
struct full_site : small_site {
  full_site() {
    running.emplace(site.port, needle_request());
    wait_for_text(site, "/debug/scopes", "read shard");
    queued.emplace(site.port, needle_request());
    wait_for_metric(site, "search_requests_queued 1");
  }

  running_server site{folder.path(),
                      {patient, "--stall-shard=0", "--max-running=1", "--max-queued=1"}};
  std::optional<http_client> running;
  std::optional<http_client> queued;
};

// A request whose header has exactly `size` bytes.
std::string padded_request(std::size_t size) {
  const std::size_t bare = needle_request({{"X-Padding", ""}}).size();
  return needle_request({{"X-Padding", std::string(size - bare, 'a')}});
}

TEST_CASE_FIXTURE(small_site, "idle and half-sent connections hold up nobody") {
  const running_server site(folder.path(), {patient, never_idle});
  std::deque<http_client> idle;
  for (int count = 0; count != 200; ++count) idle.emplace_back(site.port, count % 2 ? "GET /" : "");
  CHECK(find_needle(site).status == 200);
  wait_for_metric(site, "http_connections_open 201");
}

TEST_CASE_FIXTURE(small_site, "the server accepts again once it has descriptors again") {
  const running_server site(folder.path(), {patient, never_idle});
  const rlimit few{.rlim_cur = 32, .rlim_max = 32};
  REQUIRE(prlimit(site.process.id(), RLIMIT_NOFILE, &few, nullptr) == 0);
  std::deque<http_client> idle;
  for (int count = 0; count != 40; ++count) idle.emplace_back(site.port);
  wait_until([&] { return site.process.output().find("cannot accept") != std::string::npos; });
  idle.clear();
  CHECK(find_needle(site).status == 200);
}

TEST_CASE_FIXTURE(full_site, "a full queue is 503, and the status pages still answer") {
  const http_reply refused = find_needle(site);
  check_error(refused, 503, "queue is full");
  CHECK(refused.headers.contains("Retry-After"));
  wait_for_metric(site, R"(search_requests_total{outcome="rejected"} 1)");
  wait_for_metric(site, "search_requests_running 1");
  CHECK(site.get("/debug/scopes", {{"format", "json"}}).json().size() == 2);
}

TEST_CASE_FIXTURE(small_site, "/debug/scopes answers while many requests are stuck") {
  const running_server site(folder.path(), {patient, "--stall-shard=0"});
  std::deque<http_client> stuck;
  for (int count = 0; count != 40; ++count) stuck.emplace_back(site.port, needle_request());
  wait_for_metric(site, "search_requests_running 40");
  wait_until([&] { return site.get("/debug/scopes", {{"format", "json"}}).json().size() == 40; });
}

TEST_CASE_FIXTURE(full_site, "a client that disconnects cancels its search, queued or running") {
  queued.reset();
  wait_for_metric(site, R"(search_requests_total{outcome="cancelled"} 1)");
  wait_for_metric(site, "search_requests_running 1");
  running->write(needle_request());  // a close behind a further request counts too
  running->end_output();
  check_error(running->read_reply(), 499, "closed its side");
  CHECK(running->sees_close());
  CHECK(site.get("/debug/scopes").body == "no scope is open\n");
  wait_for_metric(site, R"(search_requests_total{outcome="cancelled"} 2)");
}

TEST_CASE_FIXTURE(full_site, "a budget that runs out in the queue is 504") {
  queued.reset();
  wait_for_metric(site, "search_requests_queued 0");
  check_error(find_needle(site, {{"X-Budget-Ms", "5"}}), 504, "budget");
}

TEST_CASE_FIXTURE(full_site, "at SIGTERM running, queued and unaccepted clients all get 503") {
  // While the server is stopped, only the kernel lets these in.
  site.process.send(SIGSTOP);
  std::deque<http_client> unaccepted;
  for (int count = 0; count != 20; ++count) unaccepted.emplace_back(site.port, needle_request());
  site.process.send(SIGTERM);
  site.process.send(SIGCONT);
  for (http_client* client : {&*running, &*queued}) {
    const http_reply reply = client->read_reply();
    check_error(reply, 503, "shutting down");
    CHECK(reply.headers.at("Connection") == "close");
  }
  for (http_client& client : unaccepted) CHECK(client.read_reply().status == 503);
  CHECK(site.process.wait() == 0);
}

TEST_CASE_FIXTURE(small_site, "a client that never ends its request does not hold up the exit") {
  running_server site(folder.path(), {patient, never_idle});
  const http_client endless(site.port, "GET /sea");
  CHECK(find_needle(site).status == 200);
  site.process.send(SIGTERM);
  wait_until([&] { return site.process.has_ended(); });
  CHECK(site.process.wait() == 0);
}

TEST_CASE_FIXTURE(small_site, "a connection takes many requests, and answers them in order") {
  const running_server site(folder.path(), {patient, never_idle});
  http_client client(site.port, needle_request() + "HEAD /metrics HTTP/1.1\r\n\r\n" +
                                    get_request("/missing") + padded_request(16'000) +
                                    padded_request(16'000));
  CHECK(client.read_reply().json().at("hit_count") == 3);
  CHECK(client.read_head().headers.at("Content-Length") != "0");
  for (const int status : {404, 200, 200}) CHECK(client.read_reply().status == status);

  std::string last = needle_request({{"Connection", "close"}});
  SUBCASE("until it is asked to close") {}
  SUBCASE("but HTTP/1.0 closes") { last = "GET /search?q=needle HTTP/1.0\r\n\r\n"; }
  for (const char byte : last) client.write({byte});
  CHECK(client.read_reply().status == 200);
  CHECK(client.sees_close());
}

TEST_CASE_FIXTURE(small_site, "a long URL is 414, and a large header 431") {
  const running_server site(folder.path(), {patient});
  CHECK(site.get('/' + std::string(8191, 'a')).status == 404);
  for (const std::size_t size : {8192UL, 100'000UL}) {
    check_error(site.get('/' + std::string(size, 'a')), 414, "too long");
  }
  CHECK(site.send(padded_request(16'384)).status == 200);
  check_error(site.send(padded_request(16'385)), 431, "too large");
  std::string endless = "GET /metrics HTTP/1.1\r\n";
  while (endless.size() < 100'000) endless += "X-Small: a\r\n";
  check_error(site.send(endless), 431, "too large");
}

TEST_CASE_FIXTURE(small_site, "a body is 413 before it arrives, and is not taken for a request") {
  const running_server site(folder.path(), {patient, never_idle});
  for (const std::string header :
       {"Content-Length: 1", "Content-Length: 9000000000", "Transfer-Encoding: chunked"}) {
    http_client client(site.port, "GET /metrics HTTP/1.1\r\n" + header + "\r\n\r\n");
    check_error(client.read_reply(), 413, "without a body");
    client.write(needle_request());
    CHECK(client.sees_close());
  }
}

TEST_CASE_FIXTURE(small_site, "a slow request is 408, and an idle connection is just closed") {
  const running_server site(folder.path(), {patient, "--idle-ms=50"});
  CHECK(http_client(site.port).sees_close());
  // On a loaded machine the connection may be closed as idle before the first byte is sent.
  http_reply reply;
  wait_until([&] { return (reply = site.send("GET /sea")).status != 0; });
  check_error(reply, 408, "in time");
}

TEST_CASE_FIXTURE(small_site, "the idle limit does not cut a search short") {
  const running_server site(folder.path(), {"--budget-ms=200", "--idle-ms=50", "--stall-shard=0"});
  wait_until([&] { return find_needle(site).status == 200; });
}

TEST_CASE_FIXTURE(small_site, "a client that never reads its replies is dropped") {
  const running_server site(folder.path(), {patient, "--idle-ms=50"});
  // Far more replies than the sockets' buffers hold.
  std::string requests;
  for (int count = 0; count != 100'000; ++count) requests += "GET /metrics HTTP/1.1\r\n\r\n";
  const http_client deaf(site.port, requests);
  wait_for_metric(site, "http_connections_open 1");
}

}  // namespace server_connections
