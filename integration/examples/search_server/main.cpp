// The search behind HTTP. handler.cpp is the request, http.cpp the protocol, and this file starts
// and stops the server.

#include <semaphore.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "search_server/http.hpp"
#include "search_server/request_log.hpp"

namespace {

using namespace std::chrono_literals;

// A POSIX semaphore, because a signal handler may post to one.
sem_t time_to_stop;

void ask_to_stop(int /*signal*/) { sem_post(&time_to_stop); }

// Serves until Ctrl-C or SIGTERM. Returns false if the listener broke down first.
bool serve(httplib::Server& server, const std::string& address, std::stop_source& shutdown) {
  sem_init(&time_to_stop, 0, 0);
  std::signal(SIGINT, ask_to_stop);
  std::signal(SIGTERM, ask_to_stop);
  std::future<bool> listener = std::async(std::launch::async, [&] {
    const bool stopped_cleanly = server.listen_after_bind();
    sem_post(&time_to_stop);
    return stopped_cleanly;
  });
  // stop() does nothing to a server that is not yet running.
  while (!server.is_running() && listener.wait_for(1ms) == std::future_status::timeout) {
  }
  spdlog::info("listening on {0}; try {0}/search?q=deadline", address);
  while (sem_wait(&time_to_stop) != 0) {
  }

  spdlog::info("stopping");
  shutdown.request_stop();  // each request in flight is cancelled, and answers 503
  server.stop();
  if (listener.wait_for(1s) == std::future_status::timeout) {
    // A thread that waits on a client's socket is in no scope, and nothing can cancel it.
    spdlog::warn("leaving without the clients that are still connected");
    std::_Exit(0);
  }
  return listener.get();
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder = ".";
  std::string host = "127.0.0.1";
  int port = 8080;
  unsigned budget_ms = 1000;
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

  std::stop_source shutdown;
  const search_server::service shared{.files = files,
                                      .budget = std::chrono::milliseconds(budget_ms),
                                      .shutdown = shutdown.get_token(),
                                      .stalled_shard = stalled_shard};
  httplib::Server server;
  search_server::add_routes(server, shared, trace);
  port = search_server::bind_server(server, host, port);
  if (!serve(server, fmt::format("http://{}:{}", host, port), shutdown)) {
    throw std::runtime_error("the listening socket failed");
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "server: {}\n", error.what());
  return 1;
}
