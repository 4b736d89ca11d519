#include <spdlog/fmt/fmt.h>

#include <cstddef>
#include <optional>
#include <string_view>
#include <taskscope/integration/formats.hpp>
#include <taskscope/text.hpp>

#include "excerpt.hpp"
#include "units.hpp"

namespace taskscope {
namespace {

// In a label Graphviz gives a meaning to backslashes and to HTML entities.
std::string label_text(std::string_view text) {
  std::string escaped;
  for (const char byte : printable(detail::excerpt(text))) {
    if (byte == '\\' || byte == '"') escaped += '\\';
    escaped += byte;
    if (byte == '&') escaped += "amp;";
  }
  return escaped;
}

std::string label_of(const scope_info& scope) {
  std::string label = scope.name.empty() ? "unnamed" : label_text(scope.name);
  if (scope.location.line() != 0) {
    const std::string_view file = scope.location.file_name();
    label += fmt::format("\\n{}:{}", label_text(file.substr(file.rfind('/') + 1)),
                         scope.location.line());
  }
  label += fmt::format("\\n{} {:.0f} ms", scope.queued ? "queued" : "open",
                       detail::in_milliseconds(scope.age));
  if (scope.time_left) {
    label += fmt::format(", {:.0f} ms left", detail::in_milliseconds(*scope.time_left));
  }
  if (scope.cancelled) label += fmt::format("\\ncancelled ({})", to_string(*scope.cancelled));
  if (scope.forked != 0) {
    label += fmt::format("\\n{} forked, {} running, {} finished", scope.forked, scope.running,
                         scope.finished);
  }
  return label;
}

struct drawing {
  void add(const std::vector<scope_info>& scopes, std::optional<std::size_t> parent) {
    for (const scope_info& scope : scopes) {
      const std::size_t box = boxes++;
      text += fmt::format("  n{} [label=\"{}\"{}];\n", box, label_of(scope),
                          scope.cancelled ? R"(, color="#b3261e", fillcolor="#fde7e5")" : "");
      if (parent) text += fmt::format("  n{} -> n{};\n", *parent, box);
      add(scope.children, box);
    }
  }

  std::string text;
  std::size_t boxes = 0;
};

}  // namespace

std::string to_dot(const std::vector<scope_info>& scopes) {
  drawing graph;
  graph.add(scopes, std::nullopt);
  return R"(digraph scopes {
  rankdir=LR;
  node [shape=box, style="rounded,filled", color="#5f6b7a", fillcolor="#eef3fa",
        fontname="Helvetica", fontsize=11, margin="0.2,0.08"];
  edge [color="#5f6b7a"];
)" + graph.text +
         "}\n";
}

}  // namespace taskscope
