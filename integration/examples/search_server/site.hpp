#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <taskscope/integration.hpp>
#include <taskscope/service.hpp>

#include "search_server/handler.hpp"
#include "search_server/metrics.hpp"

namespace search_server {

/// What all connections share. Only the event loop's thread changes it, so it needs no lock.
struct site {
  search_settings search;
  taskscope::service& service;
  traffic& counts;
  std::shared_ptr<taskscope::trace_recorder> trace;  ///< Null without --trace.
  std::chrono::milliseconds idle_limit;              ///< To send a header, or to take a reply.
  std::uint64_t last_request_id = 0;
  bool is_stopping = false;
};

}  // namespace search_server
