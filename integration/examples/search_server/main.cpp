// The search behind HTTP. One thread runs the event loop, and a taskscope::service runs the
// searches. handler.cpp is the search, pages.cpp submits it, connection.cpp is the protocol, and
// this file starts and stops the server.

#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <chrono>
#include <csignal>
#include <memory>
#include <optional>
#include <string>

#include "search_server/listener.hpp"
#include "search_server/request_log.hpp"

namespace {

// Each connection is a descriptor, and the usual soft limit is only 1,024.
void allow_many_connections() {
  rlimit descriptors{};
  if (getrlimit(RLIMIT_NOFILE, &descriptors) != 0) return;
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
}

// Serves until Ctrl-C or SIGTERM.
void serve(boost::asio::io_context& io, search_server::site& shared, const std::string& host,
           int port) {
  search_server::listener entrance(io, shared, host, port);
  boost::asio::signal_set signals(io, SIGINT, SIGTERM);
  signals.async_wait([&](boost::system::error_code /*error*/, int /*signal*/) { io.stop(); });
  spdlog::info("listening on {0}; try {0}/search?q=deadline", entrance.url());
  io.run();

  spdlog::info("stopping");
  signals.clear();  // so a second Ctrl-C ends the program at once
  shared.is_stopping = true;
  entrance.close();
  shared.service.cancel();
  shared.service.drain();
  // Every search has ended, and its 503 waits in the loop. A slow client cannot hold up the exit.
  io.restart();
  io.run_for(std::chrono::seconds(1));
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder = ".";
  std::string host = "127.0.0.1";
  int port = 8080;
  unsigned budget_ms = 1000;
  unsigned idle_ms = 10'000;
  unsigned max_running = 256;
  unsigned max_queued = 1024;
  std::optional<std::size_t> stalled_shard;
  bool traced = false;
  bool verbose = false;
  CLI::App app("Approximate search over a folder of text files, behind HTTP.");
  app.option_defaults()->always_capture_default();
  app.add_option("folder", folder, "The folder, or one file");
  app.add_option("--host", host, "The address to listen on; there is no authentication");
  app.add_option("--port", port, "0 takes any free port")->check(CLI::Range(0, 65535));
  app.add_option("--budget-ms", budget_ms, "The most that a request may take")
      ->check(CLI::Range(1U, 86'400'000U));
  app.add_option("--idle-ms", idle_ms, "The time a client has to send a request or take a reply")
      ->check(CLI::Range(1U, 86'400'000U));
  app.add_option("--max-running", max_running, "The most searches begun and unfinished")
      ->check(CLI::Range(1U, 1'000'000U));
  app.add_option("--max-queued", max_queued, "The most searches that wait; further ones get 503")
      ->check(CLI::Range(1U, 1'000'000U));
  app.add_option("--stall-shard", stalled_shard, "Make this shard hang, to see what that does");
  app.add_flag("--trace", traced, "Record a timeline, and serve it at /debug/trace");
  app.add_flag("--verbose", verbose, "Log from each shard's subtask too");
  CLI11_PARSE(app, argc, argv);

  const text_search::corpus files(folder);
  const std::size_t shards = files.shards().size();
  if (stalled_shard && *stalled_shard >= shards) {
    throw std::invalid_argument(fmt::format("--stall-shard must be from 0 to {}", shards - 1));
  }
  const taskscope::observation logging = search_server::start_logging(verbose);
  const auto trace = traced ? std::make_shared<taskscope::trace_recorder>() : nullptr;
  const taskscope::observation tracing =
      trace ? taskscope::observe(trace) : taskscope::observation();
  spdlog::info("loaded {} files in {} shards", files.file_count(), shards);

  allow_many_connections();
  // In this order: the service's requests post to the loop, whose connections count themselves.
  search_server::traffic counts;
  boost::asio::io_context io;
  taskscope::service service(
      {.name = "search", .max_running = max_running, .max_queued = max_queued});
  search_server::site shared{.search = {.files = files,
                                        .budget = std::chrono::milliseconds(budget_ms),
                                        .stalled_shard = stalled_shard},
                             .service = service,
                             .counts = counts,
                             .trace = trace,
                             .idle_limit = std::chrono::milliseconds(idle_ms)};
  serve(io, shared, host, port);
} catch (const std::exception& error) {
  fmt::print(stderr, "server: {}\n", error.what());
  return 1;
}
