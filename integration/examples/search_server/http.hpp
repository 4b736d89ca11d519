#pragma once

#include <httplib.h>

#include <memory>
#include <string>
#include <taskscope/integration.hpp>

#include "search_server/handler.hpp"

namespace search_server {

/// Adds /search and /debug/scopes, and with a `trace` /debug/trace. `shared` must outlive `server`.
void add_routes(httplib::Server& server, const service& shared,
                const std::shared_ptr<taskscope::trace_recorder>& trace);

/// Sets the server's limits and binds it, for port 0 to any free port. Returns the port.
/// @throws std::runtime_error if it cannot.
int bind_server(httplib::Server& server, const std::string& host, int port);

}  // namespace search_server
