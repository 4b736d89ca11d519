#include "search_server/listener.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <chrono>
#include <exception>
#include <sstream>
#include <stdexcept>
#include <taskscope/text.hpp>
#include <utility>

#include "search_server/connection.hpp"

namespace search_server {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using asio::ip::tcp;
using boost::system::error_code;

tcp::acceptor listen_on(asio::io_context& io, const std::string& host, int port) {
  error_code error;
  for (const auto& found : tcp::resolver(io).resolve(host, std::to_string(port), error)) {
    try {
      return {io, found.endpoint()};
    } catch (const boost::system::system_error& failure) {
      error = failure.code();
    }
  }
  throw std::runtime_error(
      fmt::format("cannot listen on {} port {}: {}; if it is in use, choose another with --port",
                  taskscope::printable(host), port, error.message()));
}

}  // namespace

listener::listener(asio::io_context& io, site& shared, const std::string& host, int port)
    : shared_(shared), acceptor_(listen_on(io, host, port)) {
  acceptor_.non_blocking(true);
  start(accept_until_closed());
}

std::string listener::url() const {
  std::ostringstream text;
  text << "http://" << acceptor_.local_endpoint();
  return text.str();
}

void listener::close() {
  for (error_code error; !error;) {
    tcp::socket socket = acceptor_.accept(error);
    if (!error) start(serve_connection(shared_, std::move(socket)));
  }
  acceptor_.close();
}

asio::awaitable<void> listener::accept_until_closed() {
  asio::steady_timer pause(acceptor_.get_executor());
  while (acceptor_.is_open()) {
    error_code error;
    tcp::socket socket =
        co_await acceptor_.async_accept(asio::redirect_error(asio::use_awaitable, error));
    if (!error) {
      start(serve_connection(shared_, std::move(socket)));
    } else if (acceptor_.is_open()) {
      // Out of descriptors, most likely. Trying again at once would spin until one is free.
      spdlog::warn("cannot accept a connection: {}", error.message());
      pause.expires_after(100ms);
      co_await pause.async_wait(asio::use_awaitable);
    }
  }
}

void listener::start(asio::awaitable<void> coroutine) {
  asio::co_spawn(acceptor_.get_executor(), std::move(coroutine), [](std::exception_ptr error) {
    if (error) spdlog::error("{}", taskscope::printable(taskscope::message_of(error)));
  });
}

}  // namespace search_server
