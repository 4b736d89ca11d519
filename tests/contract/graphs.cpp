// fork(after(...), fn).

#include <cstdint>
#include <numeric>
#include <random>

#include "prelude.hpp"

namespace contract::graphs {

using handle = ts::subtask<int>;
constexpr auto plus_one = [](int value) { return value + 1; };

TEST_CASE("after passes each result that is not void as a const reference and in order") {
  auto scope = ts::open();
  auto text = scope.fork([] { return std::string("abc"); });
  auto nothing = scope.fork([] {});
  auto owned = scope.fork(issuing(4));
  auto addresses = scope.fork(ts::after(nothing, text, nothing, owned, text),
                              [](auto& first, auto& second, const std::string& again) {
                                static_assert(std::same_as<decltype(first), const std::string&>);
                                CHECK(&first == &again);
                                return std::pair(&first, &second);
                              });
  scope.join();
  CHECK(addresses.get().first == &text.get());
  CHECK(addresses.get().second == &owned.get());
}

TEST_CASE("a dependent may take a stop token before its arguments") {
  auto scope = ts::open();
  auto source = scope.fork(returning(1));
  auto next = scope.fork(ts::after(source), [](const std::stop_token& token, int value) {
    return token.stop_possible() ? value : 0;
  });
  scope.join();
  CHECK(next.get() == 1);
}

TEST_CASE("after a range only orders and the subtask may call get") {
  for (const int count : {0, 1, 500}) {
    std::vector<handle> parts;
    auto scope = ts::open();
    while (std::ssize(parts) != count) parts.push_back(scope.fork(returning(2)));
    auto total = scope.fork(ts::after(parts), [&] {
      return std::accumulate(parts.begin(), parts.end(), 0,
                             [](int sum, const handle& part) { return sum + part.get(); });
    });
    scope.join();
    CHECK(total.get() == 2 * count);
  }
}

TEST_CASE("a dependent starts when all its sources have succeeded and holds no thread until then") {
  gate release;
  std::atomic<int> runs = 0;
  auto scope = ts::open({.max_concurrency = 2});
  auto slow = scope.fork(returning_after(release, 1));
  auto quick = scope.fork(returning(2));
  wait_for_result(quick);
  for (int index = 0; index != 2000; ++index) {
    scope.fork(ts::after(quick, slow), [&](int left, int right) { runs += left - right; });
  }
  wait_for_result(scope.fork(ts::after(quick), plus_one));
  CHECK(runs == 0);
  release.arrive();
  wait_until([&] { return runs == 2000; });
  scope.join();
}

TEST_CASE("the handle of a source may be dropped or moved and its value lives as long as needed") {
  lifetime value;
  gate release;
  auto scope = ts::open();
  auto dropped = scope.fork([&] {
    release.wait();
    return value.token();
  });
  auto moving = scope.fork(returning_after(release, 5));
  auto next = scope.fork(ts::after(dropped, moving),
                         [&](const auto& /*token*/, int number) { return number + value.alive(); });
  dropped = {};
  const handle moved = std::move(moving);
  release.arrive();
  scope.join();
  CHECK(next.get() == 6);
  CHECK(moved.get() == 5);
  CHECK(value.alive() == 0);
}

TEST_CASE("a dependent may return a reference to the value of a dropped source") {
  auto scope = ts::open();
  auto copy = scope.fork(ts::after(scope.fork([] { return std::string(40, 'x'); })),
                         [](const std::string& text) -> const std::string& { return text; });
  scope.join();
  CHECK(copy.get() == std::string(40, 'x'));
}

TEST_CASE("edges only order where values go to the joiner") {
  auto scope = ts::open(ts::quorum<int>{2, 2});
  auto first = scope.fork([] {
    this_task::sleep_for(1ms);
    return 1;
  });
  scope.fork(ts::after(first), returning(2));
  CHECK(scope.join() == std::vector{1, 2});
}

TEST_CASE("what comes after a subtask that does not succeed never runs and the rest goes on") {
  gate started;
  auto scope = ts::open(ts::await_all{});
  auto good = scope.fork(returning(1));
  handle bad;
  bool cancels = false;
  SUBCASE("it fails") { bad = scope.fork(throwing("source")); }
  SUBCASE("it failed earlier") { wait_for_result(bad = scope.fork(throwing("source"))); }
  SUBCASE("it is cancelled") {
    bad = scope.fork(outlasting(started));
    cancels = true;
  }
  const auto never = [](int, int) {
    FAIL_CHECK("a dependent ran");
    return 0;
  };
  auto child = scope.fork(ts::after(good, bad), never);
  auto grandchild = scope.fork(ts::after(child, good), never);
  auto unaffected = scope.fork(ts::after(good), plus_one);
  if (cancels) bad.cancel();
  scope.join();
  CHECK(child.state() == unavailable);
  CHECK(grandchild.state() == unavailable);
  CHECK(unaffected.get() == 2);
}

TEST_CASE("a waiting dependent can be cancelled without touching its source") {
  gate release;
  auto scope = ts::open();
  auto source = scope.fork(returning_after(release, 1));
  auto middle = scope.fork(ts::after(source), plus_one);
  auto last = scope.fork(ts::after(middle), plus_one);
  middle.cancel();
  release.arrive();
  scope.join();
  CHECK(source.get() == 1);
  CHECK(middle.state() == unavailable);
  CHECK(last.state() == unavailable);
}

TEST_CASE("a chain of a million needs no more stack than a chain of one") {
  constexpr int length = 1'000'000;
  for (const bool head_fails : {false, true}) {
    gate release;
    auto scope = ts::open(ts::await_all{});
    handle last = scope.fork([&] {
      release.wait();
      return head_fails ? throw planted_error("head") : 0;
    });
    for (int link = 0; link != length; ++link) last = scope.fork(ts::after(last), plus_one);
    release.arrive();
    scope.join();
    CHECK((head_fails ? last.state() == unavailable : last.get() == length));
  }
}

TEST_CASE("cancelling a scope destroys every waiting dependent") {
  lifetime callables;
  sleepers slow;
  auto scope = ts::open();
  handle last = scope.fork(slow.task());
  for (int link = 0; link != 100'000; ++link) {
    last = scope.fork(ts::after(last), [token = callables.token()](int value) { return value; });
  }
  scope.cancel();
  last = scope.fork(ts::after(last), plus_one);
  scope.join();
  CHECK(callables.alive() == 0);
  CHECK(last.state() == unavailable);
}

TEST_CASE("a handle from another scope or from none is refused and nothing is lost") {
  handle stale;
  {
    auto closed = ts::open();
    stale = closed.fork(returning(1));
    closed.join();
  }
  auto other = ts::open();
  auto foreign = other.fork(returning(1));
  auto scope = ts::open(ts::collect<>{}, {.name = "graph"});
  auto own = scope.fork(returning(1));
  const auto refusal = [&](const handle& source) {
    return thrown<ts::structure_error>(
        [&] { scope.fork(ts::after(own, source), [](int, int) {}); });
  };
  check_says(refusal(foreign), {"graph", "another scope", "Fork both in one"});
  check_says(refusal(stale), {"graph", "another scope"});
  check_says(thrown<ts::usage_error>([&] { scope.fork(ts::after(handle()), plus_one); }),
             {"graph", "empty"});
  auto next = scope.fork(ts::after(own), plus_one);
  CHECK(scope.join().size() == 2);
  other.join();
  CHECK(next.get() == 2);
}

TEST_CASE("a subtask may add to the graph where any task may fork") {
  handle last;
  auto scope = ts::open({.any_task_may_fork = true});
  scope.fork([&] { last = scope.fork(ts::after(scope.fork(returning(1))), plus_one); });
  scope.join();
  CHECK(last.get() == 2);
}

// One node of a random graph: two edges to earlier nodes, unless it is a source.
struct node {
  bool is_source;
  bool fails;
  std::size_t left;
  std::size_t right;
  std::uint64_t salt;

  std::uint64_t operator()(std::uint64_t first = 0, std::uint64_t second = 0) const {
    if (fails) throw planted_error("node");
    return first * 31 + second * 17 + salt;
  }
};

using results = std::vector<std::pair<ts::subtask_state, std::uint64_t>>;

std::vector<node> random_graph(std::mt19937_64& random) {
  std::vector<node> nodes;
  for (std::size_t index = 0, size = 1 + random() % 300; index != size; ++index) {
    const auto earlier = [&] { return index == 0 ? 0 : index - 1 - random() % index % 20; };
    nodes.push_back(
        {index == 0 || random() % 6 == 0, random() % 150 == 0, earlier(), earlier(), random()});
  }
  return nodes;
}

results run_serially(const std::vector<node>& nodes) {
  results done;
  for (const node& next : nodes) {
    if (!next.is_source &&
        (done[next.left].first != success || done[next.right].first != success)) {
      done.emplace_back(unavailable, 0);
    } else if (next.fails) {
      done.emplace_back(failed, 0);
    } else {
      done.emplace_back(
          success, next.is_source ? next() : next(done[next.left].second, done[next.right].second));
    }
  }
  return done;
}

results run_in_scope(const std::vector<node>& nodes, ts::options limits) {
  std::vector<ts::subtask<std::uint64_t>> handles;
  handles.reserve(nodes.size());
  auto scope = ts::open(ts::await_all{}, std::move(limits));
  for (const node& next : nodes) {
    handles.push_back(next.is_source
                          ? scope.fork(next)
                          : scope.fork(ts::after(handles[next.left], handles[next.right]), next));
  }
  scope.join();
  results done;
  for (const auto& each : handles) {
    done.emplace_back(each.state(), each.state() == success ? each.get() : 0);
  }
  return done;
}

TEST_CASE("random graphs give what a serial run gives with and without limits") {
  for (std::uint64_t seed = 0; seed != 300; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const auto nodes = random_graph(random);
    const ts::options limits{.max_concurrency = seed % 3, .max_pending = seed % 4 * (seed % 5)};
    CHECK(run_in_scope(nodes, limits) == run_serially(nodes));
  }
}

}  // namespace contract::graphs
