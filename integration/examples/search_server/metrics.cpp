#include "search_server/metrics.hpp"

#include <fmt/core.h>

namespace search_server {

std::string to_prometheus(const taskscope::service_stats& searches, const traffic& counts) {
  std::string text = fmt::format(
      R"(# HELP search_requests_queued Searches accepted and not begun.
# TYPE search_requests_queued gauge
search_requests_queued {}
# HELP search_requests_running Searches begun and unfinished.
# TYPE search_requests_running gauge
search_requests_running {}
# HELP search_requests_total Searches that have ended or were refused.
# TYPE search_requests_total counter
search_requests_total{{outcome="succeeded"}} {}
search_requests_total{{outcome="failed"}} {}
search_requests_total{{outcome="timed_out"}} {}
search_requests_total{{outcome="cancelled"}} {}
search_requests_total{{outcome="rejected"}} {}
# HELP http_connections_open Connections accepted and not closed.
# TYPE http_connections_open gauge
http_connections_open {}
# HELP http_responses_total Responses, by status.
# TYPE http_responses_total counter
)",
      searches.queued, searches.running, searches.succeeded, searches.failed, searches.timed_out,
      searches.cancelled, searches.rejected, counts.open_connections);
  for (const auto& [status, count] : counts.replies_by_status) {
    text += fmt::format("http_responses_total{{code=\"{}\"}} {}\n", status, count);
  }
  return text;
}

}  // namespace search_server
