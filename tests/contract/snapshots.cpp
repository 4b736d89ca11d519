// snapshot() and to_text().

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <source_location>

#include "prelude.hpp"

namespace contract::snapshots {

// As "a(b c(d))", with siblings sorted.
std::string shape(const std::vector<ts::scope_info>& scopes) {
  std::vector<std::string> parts;
  parts.reserve(scopes.size());
  for (const auto& scope : scopes) {
    parts.push_back(scope.name + (scope.children.empty() ? "" : '(' + shape(scope.children) + ')'));
  }
  std::sort(parts.begin(), parts.end());
  std::string text;
  for (const auto& part : parts) text += (text.empty() ? "" : " ") + part;
  return text;
}

TEST_CASE("a scope is listed from open until close") {
  CHECK(ts::snapshot().empty());
  auto scope = ts::open({.name = "only"});
  scope.join();
  CHECK(shape(ts::snapshot()) == "only");
  scope.close();
  CHECK(ts::snapshot().empty());
  CHECK(ts::to_text({}).empty());
}

TEST_CASE("a snapshot gives the place and times and counts and cancellation of a scope") {
  sleepers slow(2);
  const auto line = std::source_location::current().line();
  auto scope = ts::open({.name = "report", .timeout = 1h, .max_concurrency = 2});
  for (int index = 0; index != 3; ++index) scope.fork(returning(index));
  for (int index = 0; index != 4; ++index) scope.fork(slow.task());
  slow.wait_until_asleep();
  hold_until([] { return ts::snapshot().at(0).age > 0s; });

  const ts::scope_info info = ts::snapshot().at(0);
  CHECK(info.location.line() == line + 1);
  CHECK(info.age < 1h);
  CHECK(info.time_left > 30min);
  CHECK(info.time_left <= 1h);
  CHECK_FALSE(info.cancelled.has_value());
  CHECK(info.forked == 7);
  CHECK(info.running == 2);
  CHECK(info.finished == 3);
  CHECK(info.children.empty());

  scope.cancel();
  scope.join();
  const ts::scope_info ended = ts::snapshot().at(0);
  CHECK(ended.cancelled == cancel_reason::requested);
  CHECK(ended.running == 0);
  CHECK(ended.finished == 7);
}

TEST_CASE("a scope is listed under the one its owner opened before and else under its subtask") {
  gate in_place(4);
  gate release;
  const auto stay = [&](const char* first_name, const char* second_name) {
    return [&, first_name, second_name] {
      const auto first = ts::open({.name = first_name});
      const auto second = ts::open({.name = second_name});
      in_place.arrive();
      release.wait();
    };
  };
  const std::jthread stranger(stay("x", "y"));
  auto root = ts::open({.name = "root"});
  root.fork(stay("a", "b"));
  root.fork([&] { ts::within({.name = "within"}, stay("c", "d")); });
  auto next = ts::open({.name = "next", .threads = ts::named_threads("own")});
  next.fork(stay("e", "f"));
  in_place.wait();
  const std::string expected = "root(a(b) next(e(f)) within(c(d))) x(y)";
  CHECK(shape(ts::snapshot()) == expected);
  on_another_thread([&] { CHECK(shape(ts::snapshot()) == expected); });
  release.arrive();
  next.join();
  root.join();
}

TEST_CASE(
    "the scope of a subtask is under its own scope even if its thread has opened others since") {
  auto first = ts::open({.name = "first"});
  auto second = ts::open({.name = "second"});
  first.fork([] {
    const auto inner = ts::open({.name = "inner"});
    CHECK(shape(ts::snapshot()) == "first(inner second)");
  });
  first.join();
}

TEST_CASE("descendants show the deadline and the cancellation that they inherit") {
  auto outer = ts::open({.timeout = 1h});
  outer.fork([&] {
    const auto inner = ts::open();
    outer.cancel();
    const ts::scope_info info = ts::snapshot().at(0).children.at(0);
    CHECK(info.time_left > 30min);
    CHECK(info.cancelled == cancel_reason::requested);
  });
  outer.join();
  outer.close();
  const auto unlimited = ts::open();
  CHECK_FALSE(ts::snapshot().at(0).time_left.has_value());
}

// Each name is its parent's and one more letter, and too long to be stored inside a string.
void churn(const std::string& name, int depth) {
  auto scope = ts::open({.name = name, .timeout = 1h});
  if (depth != 0) {
    for (const char letter : {'l', 'r'})
      scope.fork([&, letter] { churn(name + letter, depth - 1); });
  }
  scope.join();
}

int count_misplaced(const ts::scope_info& parent) {
  int misplaced = 0;
  for (const auto& child : parent.children) {
    const bool fits =
        child.name.starts_with(parent.name) && child.name.size() == parent.name.size() + 1;
    misplaced += (fits ? 0 : 1) + count_misplaced(child);
  }
  return misplaced;
}

TEST_CASE("snapshots are whole and well nested while scopes come and go") {
  const std::string root_name(30, 'n');
  std::atomic<int> with_children = 0;
  std::atomic<int> misplaced = 0;
  {
    const std::jthread watcher([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        for (const auto& root : ts::snapshot()) {
          misplaced += (root.name == root_name ? 0 : 1) + count_misplaced(root);
          with_children += root.children.empty() ? 0 : 1;
        }
        std::this_thread::sleep_for(20us);
      }
    });
    hold_until([&] {
      tbb::parallel_for(0, 4, [&](int) { churn(root_name, 6); });
      return with_children >= 200;
    });
  }
  CHECK(misplaced == 0);
}

TEST_CASE("to_text gives one indented line for each scope whatever its name holds") {
  const ts::scope_info child{.name = "two\nlines\xff",
                             .location = {},
                             .time_left = {},
                             .cancelled = cancel_reason::deadline,
                             .children = {}};
  const ts::scope_info root{.name = "root",
                            .location = {},
                            .age = 12ms,
                            .time_left = 30ms,
                            .cancelled = {},
                            .forked = 3,
                            .running = 2,
                            .finished = 1,
                            .children = {child}};
  CHECK(
      ts::to_text({root}) ==
      "\"root\": open 12 ms, 30 ms left; 3 forked, 2 running, 1 finished\n"
      "  \"two\\nlines\\xff\": open 0 ms, cancelled (deadline); 0 forked, 0 running, 0 finished\n");
}

}  // namespace contract::snapshots
