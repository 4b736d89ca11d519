#pragma once

#include <cstdint>
#include <taskscope/observer.hpp>
#include <taskscope/scoped_value.hpp>

namespace search_server {

/// Bound while a request is handled, on whichever threads its subtasks run.
inline const taskscope::scoped_value<std::uint64_t> request_id;

/// Puts the request id and the scope path on every line of spdlog's default logger, and logs
/// failures, timeouts and slow scopes there for as long as the result lives.
taskscope::observation start_logging(bool verbose);

}  // namespace search_server
