#include "json.hpp"

#include <taskscope/integration/formats.hpp>
#include <utility>

#include "units.hpp"

namespace taskscope {
namespace {

using detail::json;

json fields_of(const scope_info& scope) {
  const bool located = scope.location.line() != 0;
  json fields;
  fields["name"] = scope.name.empty() ? json() : json(scope.name);
  fields["file"] = located ? json(scope.location.file_name()) : json();
  fields["line"] = located ? json(scope.location.line()) : json();
  fields["age_ms"] = detail::in_milliseconds(scope.age);
  fields["time_left_ms"] =
      scope.time_left ? json(detail::in_milliseconds(*scope.time_left)) : json();
  fields["cancelled"] = scope.cancelled ? json(to_string(*scope.cancelled)) : json();
  fields["queued"] = scope.queued;
  fields["forked"] = scope.forked;
  fields["running"] = scope.running;
  fields["finished"] = scope.finished;
  return fields;
}

json tree_of(const std::vector<scope_info>& scopes) {
  json list = json::array();
  for (const scope_info& scope : scopes) {
    json fields = fields_of(scope);
    fields["children"] = tree_of(scope.children);
    list.push_back(std::move(fields));
  }
  return list;
}

}  // namespace

std::string to_json(const std::vector<scope_info>& scopes) {
  return detail::serialised(tree_of(scopes));
}

}  // namespace taskscope
