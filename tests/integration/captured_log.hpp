#pragma once

#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <memory>
#include <sstream>
#include <string>
#include <vector>

// A logger whose lines, "level message", a test can read once the writers are done.
struct captured_log {
  captured_log() { logger->set_pattern("%l %v"); }

  [[nodiscard]] std::vector<std::string> lines() const {
    std::vector<std::string> all;
    std::istringstream text(stream.str());
    for (std::string line; std::getline(text, line);) all.push_back(line);
    return all;
  }

  std::ostringstream stream;
  spdlog::sink_ptr sink = std::make_shared<spdlog::sinks::ostream_sink_mt>(stream);
  std::shared_ptr<spdlog::logger> logger = std::make_shared<spdlog::logger>("test", sink);
};
