#include <chrono>
#include <taskscope/snapshot.hpp>
#include <taskscope/text.hpp>

#include "report/messages.hpp"

namespace taskscope {
namespace {

std::string milliseconds(std::chrono::duration<double, std::milli> time) {
  return std::to_string(std::chrono::round<std::chrono::milliseconds>(time).count()) + " ms";
}

void append_lines(std::string& text, const std::vector<scope_info>& scopes, std::size_t depth) {
  for (const scope_info& scope : scopes) {
    text.append(2 * depth, ' ');
    text += scope.name.empty() ? "unnamed" : '"' + printable(scope.name) + '"';
    if (scope.location.line() != 0) {
      text += " (" + printable(detail::file_and_line(scope.location)) + ')';
    }
    text += (scope.queued ? ": queued " : ": open ") + milliseconds(scope.age);
    if (scope.time_left) text += ", " + milliseconds(*scope.time_left) + " left";
    if (scope.cancelled) text += std::string(", cancelled (") + to_string(*scope.cancelled) + ')';
    text += "; " + std::to_string(scope.forked) + " forked, " + std::to_string(scope.running) +
            " running, " + std::to_string(scope.finished) + " finished\n";
    append_lines(text, scope.children, depth + 1);
  }
}

}  // namespace

std::string to_text(const std::vector<scope_info>& scopes) {
  std::string text;
  append_lines(text, scopes, 0);
  return text;
}

}  // namespace taskscope
