#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <taskscope/service.hpp>

namespace search_server {

/// What the event loop counts.
struct traffic {
  std::size_t open_connections = 0;
  std::map<unsigned, std::uint64_t> replies_by_status;
};

/// The counts in Prometheus's text format, version 0.0.4.
std::string to_prometheus(const taskscope::service_stats& searches, const traffic& counts);

}  // namespace search_server
