#pragma once

// What each URL gives, apart from how it travels.

#include <boost/asio/awaitable.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "search_server/site.hpp"

namespace search_server {

/// A GET or HEAD request.
struct page_request {
  std::uint64_t id = 0;
  std::string target;                 ///< The path and the query, as sent.
  std::optional<std::string> budget;  ///< The header X-Budget-Ms.
};

struct reply {
  unsigned status = 0;
  std::string content_type;
  std::string body;
};

/// An error, as JSON. `reason` may hold any bytes.
reply refusal(std::uint64_t id, unsigned status, const std::string& reason);

/// The page, or a refusal; it does not throw. Cancelling it cancels the search.
boost::asio::awaitable<reply> get_page(const site& shared, page_request asked);

}  // namespace search_server
