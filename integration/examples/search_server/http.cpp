#include "search_server/http.hpp"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <functional>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <taskscope/taskscope.hpp>
#include <utility>

#include "search_server/request_log.hpp"

namespace search_server {
namespace {

namespace ts = taskscope;
using httplib::Request;
using httplib::Response;
using json = nlohmann::ordered_json;
using verdict = httplib::Server::HandlerResponse;

constexpr std::size_t request_threads = 32;

std::atomic<std::uint64_t> last_request_id = 0;

// File names and clients' input may hold any bytes.
void reply(Response& response, int status, const json& body) {
  response.status = status;
  response.set_content(body.dump(2, ' ', false, json::error_handler_t::replace) + '\n',
                       "application/json");
}

void refuse(Response& response, int status, const std::string& reason) {
  reply(response, status, {{"request", request_id.get()}, {"error", reason}});
}

// Runs `handler` under a new request id, turns its exceptions into statuses, and logs the result.
template <std::invocable Handler>
void as_request(const Request& request, Response& response, Handler handler) {
  request_id.with(++last_request_id, [&] {
    const auto start = std::chrono::steady_clock::now();
    response.set_header("X-Request-Id", std::to_string(request_id.get()));
    try {
      handler();
    } catch (const std::invalid_argument& error) {
      refuse(response, 400, error.what());
    } catch (const ts::timeout_error&) {
      refuse(response, 504, "the request's time budget ran out before there was an answer");
    } catch (const ts::cancelled_error&) {
      refuse(response, 503, "the server is shutting down");
    } catch (const std::exception& error) {
      spdlog::error("{}", ts::printable(error.what()));
      refuse(response, 500, "the request failed; the server's log says why");
    }
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    spdlog::info("{}: {} in {:.1f} ms",
                 ts::printable((request.method + ' ' + request.target).substr(0, 100)),
                 response.status, time.count());
  });
}

unsigned whole_number(const std::string& text, const char* name) {
  unsigned value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) {
    throw std::invalid_argument(fmt::format("{} must be a whole number from 0 to {}, not \"{}\"",
                                            name, ~0U, text.substr(0, 40)));
  }
  return value;
}

std::chrono::milliseconds budget_of(const Request& request, std::chrono::milliseconds most) {
  constexpr const char* header = "X-Budget-Ms";
  if (!request.has_header(header)) return most;
  return std::min(
      most, std::chrono::milliseconds(whole_number(request.get_header_value(header), header)));
}

text_search::query query_of(const Request& request) {
  if (!request.has_param("q")) throw std::invalid_argument("give a query: /search?q=TEXT");
  return {request.get_param_value("q"),
          request.has_param("edits") ? whole_number(request.get_param_value("edits"), "edits") : 1};
}

void get_search(const service& shared, const Request& request, Response& response) {
  const text_search::query wanted = query_of(request);
  const std::chrono::milliseconds budget = budget_of(request, shared.budget);
  const answer found = handle_search(shared, wanted, budget);

  json best = json::array();
  for (const text_search::hit& hit : found.best) {
    best.push_back({{"file", hit.source->path},
                    {"line", hit.where->number},
                    {"edits", hit.edits},
                    {"text", text_search::preview(hit)}});
  }
  const std::size_t shards = shared.files.shards().size();
  reply(response, 200,
        {{"request", request_id.get()},
         {"budget_ms", budget.count()},
         {"complete", found.shards_searched == shards},
         {"shards", shards},
         {"shards_searched", found.shards_searched},
         {"hit_count", found.hit_count},
         {"hits", std::move(best)}});
}

void get_scopes(const Request& request, Response& response) {
  const std::string format = request.get_param_value("format");
  const std::vector<ts::scope_info> scopes = ts::snapshot();
  if (format.empty() || format == "text") {
    response.set_content(scopes.empty() ? "no scope is open\n" : ts::to_text(scopes),
                         "text/plain; charset=utf-8");
  } else if (format == "json") {
    response.set_content(ts::to_json(scopes), "application/json");
  } else if (format == "dot") {
    response.set_content(ts::to_dot(scopes), "text/vnd.graphviz");
  } else {
    throw std::invalid_argument("format must be text, json or dot");
  }
}

// Runs when only the headers have been read, so a body of any size is refused at no cost.
verdict screen(const Request& request, Response& response) {
  const std::string length = request.get_header_value("Content-Length");
  const bool has_body =
      request.has_header("Transfer-Encoding") || (!length.empty() && length != "0");
  if (!has_body && (request.method == "GET" || request.method == "HEAD")) return verdict::Unhandled;
  as_request(request, response, [&] {
    response.set_header("Allow", "GET, HEAD");
    refuse(response, has_body ? 413 : 405, "use GET without a body: /search?q=TEXT");
  });
  return verdict::Handled;
}

// Gives an id and a body to the errors that cpp-httplib finds by itself.
verdict explain(const Request& request, Response& response) {
  if (response.has_header("X-Request-Id")) return verdict::Unhandled;
  as_request(request, response, [&] {
    const char* reason = "the request is not valid HTTP";
    if (response.status == 404)
      reason = "there is no such page; try /search?q=TEXT or /debug/scopes";
    if (response.status == 414) reason = "the URL is too long; send a shorter query";
    refuse(response, response.status, reason);
  });
  return verdict::Handled;
}

}  // namespace

void add_routes(httplib::Server& server, const service& shared,
                const std::shared_ptr<ts::trace_recorder>& trace) {
  const auto get = [&](const char* path, httplib::Server::Handler page) {
    server.Get(path, [page = std::move(page)](const Request& request, Response& response) {
      response.status = 200;
      as_request(request, response, [&] { page(request, response); });
    });
  };
  get("/search", std::bind_front(get_search, std::cref(shared)));
  get("/debug/scopes", get_scopes);
  if (trace) {
    get("/debug/trace", [trace](const Request& /*request*/, Response& response) {
      response.set_content(trace->to_json(), "application/json");
    });
  }
  server.set_pre_routing_handler(screen);
  server.set_error_handler(httplib::Server::HandlerWithResponse(explain));
}

int bind_server(httplib::Server& server, const std::string& host, int port) {
  server.new_task_queue = [] { return new httplib::ThreadPool(request_threads); };
  // One request a connection: an idle one would hold a thread, and a refused body would be read as
  // the next request.
  server.set_keep_alive_max_count(1);
  server.set_tcp_nodelay(true);

  // The default, SO_REUSEPORT, would let a second server share the port without a word.
  socket_t listener = -1;
  server.set_socket_options([&listener](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    listener = socket;
  });
  int bound = port;
  if (port == 0) {
    bound = server.bind_to_any_port(host);
  } else if (!server.bind_to_port(host, port)) {
    bound = -1;
  }
  server.set_socket_options(nullptr);
  // cpp-httplib lets five connections queue, and the next of a burst would retry a second later.
  if (bound < 0 || listen(listener, SOMAXCONN) != 0) {
    throw std::runtime_error(fmt::format(
        "cannot listen on {} port {}; if it is in use, choose another with --port", host, port));
  }
  return bound;
}

}  // namespace search_server
