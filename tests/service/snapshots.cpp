// What snapshots show of requests.

#include "prelude.hpp"

namespace services::snapshots {

TEST_CASE("a snapshot lists a queued request with its name, place and time left, until it ends") {
  jammed_service service;
  const auto where = std::source_location::current();
  const auto request = service.submit({.name = "query", .timeout = 1h}, returning(1), where);
  service.submit({.priority = priority::low}, returning(2));

  const std::vector<ts::scope_info> roots = ts::snapshot();
  REQUIRE(roots.size() == 3);
  const auto named = [&](const char* name) {
    const auto found = std::ranges::find(roots, name, &ts::scope_info::name);
    REQUIRE(found != roots.end());
    return *found;
  };
  CHECK(!named("jam").queued);
  CHECK(named("jammed").queued);  // one without a name has the service's
  CHECK(!named("jammed").time_left);
  const ts::scope_info query = named("query");
  CHECK(query.queued);
  CHECK(query.location.line() == where.line());
  CHECK((query.time_left > 0s && query.time_left <= 1h));
  check_says(std::runtime_error(ts::to_text({query})), {"query", "queued"});

  request.cancel();
  request.wait();
  CHECK(ts::snapshot().size() == 2);
  service.open();
  service.drain();
  CHECK(ts::snapshot().empty());
}

TEST_CASE("a running request is a root, with its scopes below it") {
  sleepers nap;
  ts::service service;
  ts::within({.name = "submitter"}, [&] {
    service.submit({.name = "query"}, [&] { ts::all({.name = "shards"}, nap.task()); });
  });
  nap.wait_until_asleep();
  const std::vector<ts::scope_info> roots = ts::snapshot();
  REQUIRE(roots.size() == 1);
  CHECK(roots[0].name == "query");
  REQUIRE(roots[0].children.size() == 1);
  CHECK(roots[0].children[0].name == "shards");
}

TEST_CASE("snapshots may be taken while services and their requests come and go") {
  constexpr std::size_t requests = 8;
  const std::jthread inspector([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const ts::scope_info& root : ts::snapshot()) CHECK(root.name == "brief");
      std::this_thread::yield();
    }
  });
  for (int round = 0; round != 20; ++round) {
    ts::service service({.name = "brief", .max_running = 1});
    for (std::size_t index = 0; index != requests; ++index) service.submit(returning(1));
    service.drain();
    CHECK(service.stats().succeeded == requests);
  }
}

}  // namespace services::snapshots
