#include "search_server/connection.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>
#include <chrono>
#include <optional>
#include <sstream>
#include <string>
#include <taskscope/text.hpp>
#include <utility>
#include <variant>

#include "search_server/client_socket.hpp"
#include "search_server/pages.hpp"
#include "search_server/request_log.hpp"

namespace search_server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace asio::experimental::awaitable_operators;
using namespace std::chrono_literals;
using boost::system::error_code;
using std::chrono::steady_clock;
using request_parser = http::request_parser<http::empty_body>;

constexpr std::size_t url_limit = std::size_t{8} * 1024;
constexpr std::size_t header_limit = std::size_t{16} * 1024;  // with the request line
constexpr unsigned client_closed_request = 499;               // as nginx logs it

// A request that cannot be read to its end. Nothing after it can be trusted to be the next one.
struct fault {
  unsigned status;
  const char* reason;
};

std::optional<fault> fault_of(const request_parser& parser, error_code error) {
  const auto& request = parser.get();
  const bool is_too_long = error == http::error::header_limit;
  if (request.target().size() > url_limit || (is_too_long && request.target().empty())) {
    return fault{414, "the URL is too long; send a shorter query"};
  }
  if (is_too_long) return fault{431, "the header is too large; the limit is 16 KiB"};
  if (error == asio::error::timed_out) return fault{408, "the request did not arrive in time"};
  if (error) return fault{400, "the request is not valid HTTP"};
  // No page takes a body, so the limit is 0 bytes, and one of any size is refused unread.
  if (!parser.is_done() || request.count(http::field::transfer_encoding) != 0) {
    return fault{413, "use GET without a body: /search?q=TEXT"};
  }
  return std::nullopt;
}

std::string serialise(const reply& made, std::uint64_t id, const request_parser& asked,
                      bool keeps_open) {
  http::response<http::empty_body> head;
  head.version(asked.get().version());
  head.result(made.status);
  if (made.status == client_closed_request) head.reason("Client Closed Request");
  head.set(http::field::content_type, made.content_type);
  head.set("X-Content-Type-Options", "nosniff");
  head.set("X-Request-Id", std::to_string(id));
  if (made.status == 405) head.set(http::field::allow, "GET, HEAD");
  if (made.status == 503) head.set(http::field::retry_after, "1");
  head.content_length(made.body.size());
  head.keep_alive(keeps_open);
  std::ostringstream bytes;
  bytes << head.base();
  if (asked.get().method() != http::verb::head) bytes << made.body;
  return std::move(bytes).str();
}

void log_reply(const reply& made, std::uint64_t id, const request_parser& asked,
               std::chrono::duration<double, std::milli> time) {
  const std::string line =
      std::string(asked.get().method_string()) + ' ' + std::string(asked.get().target());
  request_id.with(id, [&] {
    spdlog::info("{}: {} in {:.1f} ms", taskscope::printable(line.substr(0, 100)), made.status,
                 time.count());
  });
}

class connection {
 public:
  connection(site& shared, asio::ip::tcp::socket socket)
      : shared_(shared),
        counts_(shared.counts),
        timer_(socket.get_executor()),
        client_(std::move(socket), header_limit) {
    ++counts_.open_connections;
  }
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection() { --counts_.open_connections; }

  asio::awaitable<void> serve() {
    for (bool is_open = true; is_open;) is_open = co_await serve_request();
    co_await (client_.finish() || after(1s));
  }

 private:
  // Returns whether another request may follow.
  asio::awaitable<bool> serve_request() {
    request_parser parser;
    error_code error = asio::error::timed_out;
    const auto read = co_await (read_header(parser) || after(shared_.idle_limit));
    if (read.index() == 0) error = std::get<0>(read);
    // A client that has asked nothing would take a reply for that of its next request.
    if (!parser.got_some()) co_return false;

    const auto start = steady_clock::now();
    const std::uint64_t id = ++shared_.last_request_id;
    const std::optional<fault> wrong = fault_of(parser, error);
    reply made;
    if (wrong) {
      made = refusal(id, wrong->status, wrong->reason);
    } else {
      made = co_await reply_to(parser.get(), id);
    }
    ++counts_.replies_by_status[made.status];
    log_reply(made, id, parser, steady_clock::now() - start);

    const bool keeps_open = !wrong && parser.keep_alive() && !shared_.is_stopping &&
                            made.status != client_closed_request;
    const auto sent = co_await (client_.send(serialise(made, id, parser, keeps_open)) ||
                                after(shared_.idle_limit));
    co_return keeps_open&& sent.index() == 0 && std::get<0>(sent);
  }

  asio::awaitable<error_code> read_header(request_parser& parser) {
    // The size is counted here, since the parser's own limit starts afresh after the request line.
    parser.header_limit(2 * header_limit);
    parser.body_limit(boost::none);
    for (std::size_t parsed = 0;;) {
      error_code error;
      const std::size_t count = parser.put(client_.unread().data(), error);
      client_.unread().consume(count);
      parsed += count;
      const bool needs_more = error == http::error::need_more;
      const std::size_t least_size = needs_more ? parsed + client_.unread().size() + 1 : parsed;
      if (least_size > header_limit) co_return http::error::header_limit;
      if (!needs_more) co_return error;
      const bool is_open = co_await client_.receive();
      if (!is_open) co_return http::error::partial_message;
    }
  }

  asio::awaitable<reply> reply_to(const request_parser::value_type& request, std::uint64_t id) {
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      co_return refusal(id, 405, "use GET without a body: /search?q=TEXT");
    }
    page_request asked{.id = id, .target = request.target(), .budget = std::nullopt};
    const auto budget = request.find("X-Budget-Ms");
    if (budget != request.end()) asked.budget = std::string(budget->value());
    // Whichever ends first cancels the other, so a client that leaves cancels its search.
    auto first = co_await (get_page(shared_, std::move(asked)) || client_.wait_for_hangup());
    if (first.index() == 0) co_return std::get<0>(std::move(first));
    co_return refusal(id, client_closed_request, "the client closed its side of the connection");
  }

  asio::awaitable<void> after(std::chrono::milliseconds time) {
    timer_.expires_after(time);
    return timer_.async_wait(asio::use_awaitable);
  }

  site& shared_;
  traffic& counts_;  // unlike shared_, it outlives the io_context, which destroys the last of us
  asio::steady_timer timer_;
  client_socket client_;
};

}  // namespace

asio::awaitable<void> serve_connection(site& shared, asio::ip::tcp::socket socket) {
  connection client(shared, std::move(socket));
  co_await client.serve();
}

}  // namespace search_server
