#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "search_server/site.hpp"

namespace search_server {

/// Speaks HTTP/1.1 to one client, a request at a time, until either side has had enough.
boost::asio::awaitable<void> serve_connection(site& shared, boost::asio::ip::tcp::socket socket);

}  // namespace search_server
