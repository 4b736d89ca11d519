#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <cstddef>
#include <string>

namespace search_server {

/// The bytes to and from one client. A client that has gone is a result here and not an exception,
/// since Asio's `||` would go on waiting after one.
class client_socket {
 public:
  /// It holds at most `most_unread` bytes that have been received and not consumed.
  client_socket(boost::asio::ip::tcp::socket socket, std::size_t most_unread);

  [[nodiscard]] boost::beast::flat_buffer& unread() { return unread_; }

  /// Adds to unread(), which must not be full. False if the client has closed its side.
  boost::asio::awaitable<bool> receive();

  /// Ends when the client closes its side. What it sends until then is kept for later.
  boost::asio::awaitable<void> wait_for_hangup();

  /// False if the client has gone.
  boost::asio::awaitable<bool> send(std::string bytes);

  /// Ends the output, and discards input until the client closes. Closing with input unread would
  /// reset the connection, and the client might lose the last reply.
  boost::asio::awaitable<void> finish();

 private:
  boost::asio::ip::tcp::socket socket_;
  boost::beast::flat_buffer unread_;
};

}  // namespace search_server
