#pragma once

#include <chrono>
#include <concepts>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "child_process.hpp"
#include "http_client.hpp"

template <std::predicate Condition>
void wait_until(Condition holds) {
  using namespace std::chrono_literals;
  const auto give_up = std::chrono::steady_clock::now() + 2min;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > give_up) throw std::runtime_error("it never happened");
    std::this_thread::sleep_for(2ms);
  }
}

// The example server on a free loopback port. Any thread may send it requests.
class running_server {
 public:
  running_server(const std::string& folder, std::vector<std::string> options)
      : process(command(folder, std::move(options))) {
    const std::string banner = "listening on http://127.0.0.1:";
    wait_until(
        [&] { return process.output().find(banner) != std::string::npos || process.has_ended(); });
    const std::string log = process.output();
    if (process.has_ended()) throw std::runtime_error("the server did not start: " + log);
    port = std::stoi(log.substr(log.find(banner) + banner.size()));
  }

  // On a connection of its own.
  [[nodiscard]] http_reply send(const std::string& request) const {
    return http_client(port, request).read_reply();
  }

  [[nodiscard]] http_reply get(const std::string& path, const http_fields& parameters = {},
                               const http_fields& headers = {}) const {
    return send(get_request(path, parameters, headers));
  }

  child_process process;
  int port = 0;

 private:
  static std::vector<std::string> command(const std::string& folder,
                                          std::vector<std::string> options) {
    options.insert(options.begin(), {example("server"), folder, "--port=0"});
    return options;
  }
};
