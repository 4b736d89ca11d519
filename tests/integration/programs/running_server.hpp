#pragma once

#include <httplib.h>

#include <chrono>
#include <concepts>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "child_process.hpp"

template <std::predicate Condition>
void wait_until(Condition holds) {
  using namespace std::chrono_literals;
  const auto give_up = std::chrono::steady_clock::now() + 2min;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > give_up) throw std::runtime_error("it never happened");
    std::this_thread::sleep_for(2ms);
  }
}

struct http_reply {
  int status = 0;  // 0: no reply
  std::string body;
  std::string request_id;

  [[nodiscard]] nlohmann::json json() const { return nlohmann::json::parse(body); }
};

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

  [[nodiscard]] http_reply get(const std::string& path, const httplib::Params& parameters = {},
                               const httplib::Headers& headers = {}) const {
    return reply_of(client().Get(path, parameters, headers));
  }

  [[nodiscard]] http_reply post(const std::string& path, const std::string& body) const {
    return reply_of(client().Post(path, body, "text/plain"));
  }

  child_process process;
  int port = 0;

 private:
  static std::vector<std::string> command(const std::string& folder,
                                          std::vector<std::string> options) {
    options.insert(options.begin(), {example("server"), folder, "--port=0"});
    return options;
  }

  static http_reply reply_of(const httplib::Result& result) {
    if (!result) return {};
    return {result->status, result->body, result->get_header_value("X-Request-Id")};
  }

  [[nodiscard]] httplib::Client client() const {
    httplib::Client made("127.0.0.1", port);
    made.set_read_timeout(std::chrono::minutes(2));
    return made;
  }
};
