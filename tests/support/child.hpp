#pragma once

#include <doctest/doctest.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#include "errors.hpp"
#include "waiting.hpp"

namespace support {

/// Runs a subcase of this program's test "child process" in a new process, and keeps its output.
struct child {
  explicit child(const std::string& subcase) {
    const std::string command = "exec /proc/$PPID/exe --threads=" + std::to_string(thread_limit()) +
                                " --no-skip --test-case='child process' --subcase=" + subcase +
                                " 2>&1";
    std::FILE* const pipe = popen(command.c_str(), "r");
    REQUIRE(pipe != nullptr);
    for (int next = 0; (next = std::fgetc(pipe)) != EOF;) output += static_cast<char>(next);
    status = pclose(pipe);
  }

  void check_aborted_with(std::initializer_list<std::string_view> parts) const {
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT));
    check_says(std::runtime_error(output), parts);
  }

  std::string output;
  int status = 0;
};

}  // namespace support
