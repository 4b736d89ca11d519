#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace taskscope::detail {

using json = nlohmann::ordered_json;

// Users' names may hold any bytes, for which a plain dump() would throw.
inline std::string serialised(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace taskscope::detail
