#include "search_server/client_socket.hpp"

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/read_size.hpp>
#include <utility>

namespace search_server {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

client_socket::client_socket(tcp::socket socket, std::size_t most_unread)
    : socket_(std::move(socket)), unread_(most_unread) {
  error_code ignored;
  socket_.set_option(tcp::no_delay(true), ignored);
}

asio::awaitable<bool> client_socket::receive() {
  error_code error;
  const auto room = unread_.prepare(boost::beast::read_size(unread_, unread_.max_size()));
  const std::size_t count =
      co_await socket_.async_read_some(room, asio::redirect_error(asio::use_awaitable, error));
  unread_.commit(count);
  co_return !error;
}

asio::awaitable<void> client_socket::wait_for_hangup() {
  while (unread_.size() < unread_.max_size()) {
    const bool is_open = co_await receive();
    if (!is_open) co_return;
  }
  // An orderly close now lies behind input for which there is no room, so only a reset shows.
  error_code ignored;
  co_await socket_.async_wait(tcp::socket::wait_error,
                              asio::redirect_error(asio::use_awaitable, ignored));
}

asio::awaitable<bool> client_socket::send(std::string bytes) {
  error_code error;
  co_await asio::async_write(socket_, asio::buffer(bytes),
                             asio::redirect_error(asio::use_awaitable, error));
  co_return !error;
}

asio::awaitable<void> client_socket::finish() {
  error_code ignored;
  socket_.shutdown(tcp::socket::shutdown_send, ignored);
  for (bool is_open = true; is_open;) {
    unread_.clear();
    is_open = co_await receive();
  }
}

}  // namespace search_server
