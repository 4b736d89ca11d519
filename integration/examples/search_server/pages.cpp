#include "search_server/pages.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/asio/use_awaitable.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>
#include <charconv>
#include <chrono>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string_view>
#include <taskscope/integration/asio.hpp>
#include <taskscope/taskscope.hpp>
#include <utility>

#include "search_server/request_log.hpp"

namespace search_server {
namespace {

namespace asio = boost::asio;
namespace ts = taskscope;
namespace urls = boost::urls;
using json = nlohmann::ordered_json;

// File names and clients' input may hold any bytes.
reply json_reply(unsigned status, const json& body) {
  return {status, "application/json",
          body.dump(2, ' ', false, json::error_handler_t::replace) + '\n'};
}

// Browsers and curl leave characters such as | and é unescaped in a query. The parser would refuse
// those, and set_encoded_query() escapes them.
urls::url url_of(std::string_view target) {
  const std::size_t mark = target.find('?');
  const auto page = urls::parse_uri_reference(target.substr(0, mark));
  const auto query = urls::make_pct_string_view(mark == target.npos ? "" : target.substr(mark + 1));
  if (!page || !query) {
    throw std::invalid_argument("the URL is malformed; write a percent sign as %25");
  }
  return urls::url(*page).set_encoded_query(*query);
}

std::optional<std::string> parameter(const urls::url_view& url, const char* name) {
  const urls::params_view all = url.params();
  const auto found = all.find(name);
  if (found == all.end()) return std::nullopt;
  return (*found).value;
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

std::chrono::milliseconds budget_of(const page_request& asked, std::chrono::milliseconds most) {
  if (!asked.budget) return most;
  return std::min(most, std::chrono::milliseconds(whole_number(*asked.budget, "X-Budget-Ms")));
}

text_search::query query_of(const urls::url_view& url) {
  const std::optional<std::string> text = parameter(url, "q");
  if (!text) throw std::invalid_argument("give a query: /search?q=TEXT");
  return {*text, whole_number(parameter(url, "edits").value_or("1"), "edits")};
}

reply search_reply(std::uint64_t id, std::chrono::milliseconds budget, std::size_t shards,
                   const answer& found) {
  json best = json::array();
  for (const text_search::hit& hit : found.best) {
    best.push_back({{"file", hit.source->path},
                    {"line", hit.where->number},
                    {"edits", hit.edits},
                    {"text", text_search::preview(hit)}});
  }
  return json_reply(200, {{"request", id},
                          {"budget_ms", budget.count()},
                          {"complete", found.shards_searched == shards},
                          {"shards", shards},
                          {"shards_searched", found.shards_searched},
                          {"hit_count", found.hit_count},
                          {"hits", std::move(best)}});
}

asio::awaitable<reply> search_page(const site& shared, const page_request& asked,
                                   const urls::url& url) {
  const text_search::query wanted = query_of(url);
  const std::chrono::milliseconds budget = budget_of(asked, shared.search.budget);
  const ts::request_options settings{.name = fmt::format("request {}", asked.id),
                                     .timeout = budget};
  // It may borrow these locals: even when cancelled, co_await returns only once it is over.
  const auto search = [&] {
    return request_id.with(asked.id, [&] { return handle_search(shared.search, wanted, budget); });
  };
  const answer found =
      co_await ts::async_submit(shared.service, settings, search, asio::use_awaitable);
  co_return search_reply(asked.id, budget, shared.search.files.shards().size(), found);
}

reply scopes_page(const urls::url_view& url) {
  const std::string format = parameter(url, "format").value_or("");
  const std::vector<ts::scope_info> scopes = ts::snapshot();
  if (format == "json") return {200, "application/json", ts::to_json(scopes)};
  if (format == "dot") return {200, "text/vnd.graphviz", ts::to_dot(scopes)};
  if (!format.empty() && format != "text") {
    throw std::invalid_argument("format must be text, json or dot");
  }
  return {200, "text/plain; charset=utf-8",
          scopes.empty() ? "no scope is open\n" : ts::to_text(scopes)};
}

// These are made on the event loop, so that they answer however full or stuck the service is.
reply status_page(const site& shared, std::uint64_t id, const urls::url_view& url) {
  const std::string path = url.path();
  if (path == "/metrics") {
    return {200, "text/plain; version=0.0.4; charset=utf-8",
            to_prometheus(shared.service.stats(), shared.counts)};
  }
  if (path == "/debug/scopes") return scopes_page(url);
  if (path == "/debug/trace" && shared.trace) {
    return {200, "application/json", shared.trace->to_json()};
  }
  return refusal(id, 404, "there is no such page; try /search?q=TEXT, /metrics or /debug/scopes");
}

reply refusal_for_current_exception(const site& shared, std::uint64_t id) {
  constexpr const char* stopping = "the server is shutting down";
  try {
    throw;
  } catch (const std::invalid_argument& error) {
    return refusal(id, 400, error.what());
  } catch (const ts::rejected_error&) {
    return refusal(id, 503, shared.is_stopping ? stopping : "the queue is full; try again later");
  } catch (const ts::cancelled_error&) {
    return refusal(id, 503, stopping);  // or else the client has left, and this is dropped
  } catch (const ts::timeout_error&) {
    return refusal(id, 504, "the request's time budget ran out before there was an answer");
  } catch (const std::exception& error) {
    request_id.with(id, [&] { spdlog::error("{}", ts::printable(error.what())); });
    return refusal(id, 500, "the request failed; the server's log says why");
  }
}

}  // namespace

reply refusal(std::uint64_t id, unsigned status, const std::string& reason) {
  return json_reply(status, {{"request", id}, {"error", reason}});
}

asio::awaitable<reply> get_page(const site& shared, page_request asked) {
  try {
    const urls::url url = url_of(asked.target);
    if (url.path() != "/search") co_return status_page(shared, asked.id, url);
    co_return co_await search_page(shared, asked, url);
  } catch (const std::exception&) {
    co_return refusal_for_current_exception(shared, asked.id);
  }
}

}  // namespace search_server
