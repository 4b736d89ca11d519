#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <taskscope/integration.hpp>
#include <taskscope/taskscope.hpp>

#include "awkward_text.hpp"

namespace formats {

namespace ts = taskscope;
using namespace std::chrono_literals;
using doctest::Contains;
using nlohmann::json;

ts::scope_info named(std::string name) {
  ts::scope_info scope;
  scope.name = std::move(name);
  return scope;
}

std::vector<ts::scope_info> family() {
  ts::scope_info parent = named("parent");
  parent.location = std::source_location::current();
  parent.age = 12500us;
  parent.time_left = -3ms;
  parent.cancelled = ts::cancel_reason::deadline;
  parent.forked = 7;
  parent.running = 2;
  parent.finished = 4;
  parent.children = {named(""), named("second")};
  return {parent, named("stranger")};
}

TEST_CASE("JSON has every field of a scope, and null for what it lacks") {
  const std::vector<ts::scope_info> scopes = family();
  json parent = json::parse(ts::to_json(scopes)).at(0);
  CHECK(parent["children"].at(0) == json::parse(R"({"name": null, "file": null, "line": null,
      "age_ms": 0, "time_left_ms": null, "cancelled": null, "queued": false, "forked": 0, "running": 0,
      "finished": 0, "children": []})"));
  CHECK(parent["children"].at(1)["name"] == "second");
  parent.erase("children");
  CHECK(parent == json{{"name", "parent"},
                       {"file", scopes[0].location.file_name()},
                       {"line", scopes[0].location.line()},
                       {"age_ms", 12.5},
                       {"time_left_ms", -3},
                       {"cancelled", "deadline"},
                       {"queued", false},
                       {"forked", 7},
                       {"running", 2},
                       {"finished", 4}});
}

TEST_CASE("an empty snapshot is an empty array and an empty graph") {
  CHECK(ts::to_json({}) == "[]");
  CHECK(ts::to_dot({}).starts_with("digraph"));
  CHECK(ts::to_dot({}).find("label") == std::string::npos);
}

TEST_CASE("a live snapshot shows a subtask's scope under its parent") {
  auto outer = ts::open({.name = "outer"});
  auto text = outer.fork([] {
    auto inner = ts::open({.name = "inner"});
    return ts::to_json(ts::snapshot());
  });
  outer.join();
  const json root = json::parse(text.get()).at(0);
  CHECK(root.at("name") == "outer");
  CHECK(root.at("children").at(0).at("name") == "inner");
}

TEST_CASE("any name survives JSON, with a replacement for bytes that are not UTF-8") {
  CHECK(json::parse(ts::to_json({named(awkward)})).at(0).at("name") == awkward_in_json);
}

TEST_CASE("DOT has an edge to each child, and marks only the cancelled scope") {
  const std::string dot = ts::to_dot(family());
  CHECK(dot.c_str() == Contains(R"(n0 [label="parent\nformats.cpp:)"));
  CHECK(dot.c_str() ==
        Contains(R"(-3 ms left\ncancelled (deadline)\n7 forked, 2 running, 4 finished", color=)"));
  CHECK(dot.c_str() == Contains(R"(n1 [label="unnamed\nopen 0 ms"];)"));
  CHECK(dot.c_str() == Contains("n0 -> n1;"));
  CHECK(dot.c_str() == Contains("n0 -> n2;"));
  CHECK(dot.c_str() == Contains(R"(n3 [label="stranger)"));
  CHECK(dot.find("-> n3") == std::string::npos);
}

TEST_CASE("a name cannot end a DOT label, or use its escapes and entities") {
  CHECK(ts::to_dot({named(awkward + "&lt;")}).c_str() ==
        Contains(R"(label="a\\\"b\\\\c\\nd\\x1b\\x00é\\xff&amp;lt;\nopen)"));
}

TEST_CASE("a long name is cut between characters") {
  const std::string start(199, 'x');
  CHECK(ts::to_dot({named(start + "€ and more")}).find('"' + start + "...\\n") !=
        std::string::npos);
  CHECK(ts::to_dot({named(start + "éa")}).find('"' + start + "...\\n") != std::string::npos);
}

TEST_CASE("the deepest snapshot can be written in both formats") {
  std::vector<ts::scope_info> level;
  for (std::size_t depth = 0; depth != ts::max_snapshot_depth; ++depth) {
    ts::scope_info parent = named("level");
    parent.children = std::exchange(level, {});
    level.push_back(std::move(parent));
  }
  CHECK(json::accept(ts::to_json(level)));
  CHECK(ts::to_dot(level).find("n1022 -> n1023;") != std::string::npos);
}

}  // namespace formats
