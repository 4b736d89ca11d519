#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <string>

#include "search_server/site.hpp"

namespace search_server {

/// Accepts connections whenever the io_context runs, and starts a coroutine for each.
class listener {
 public:
  /// For port 0 it takes any free port.
  /// @throws std::runtime_error if it cannot listen there.
  listener(boost::asio::io_context& io, site& shared, const std::string& host, int port);
  listener(const listener&) = delete;
  listener& operator=(const listener&) = delete;

  /// Such as `http://127.0.0.1:8080`.
  [[nodiscard]] std::string url() const;

  /// Takes the clients that the kernel has already let in, which a close would reset, and no more.
  void close();

 private:
  boost::asio::awaitable<void> accept_until_closed();
  void start(boost::asio::awaitable<void> coroutine);

  site& shared_;
  boost::asio::ip::tcp::acceptor acceptor_;
};

}  // namespace search_server
