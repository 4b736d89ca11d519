// The one misuse that ends the program. Each case runs in a child process.

#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>

#include "prelude.hpp"

namespace contract::fatal_misuse {

TEST_CASE("child process" * doctest::skip()) {
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  std::optional<ts::scope<>> scope;
  scope.emplace(ts::await_all_successful{}, ts::options{.name = "doomed"});
  SUBCASE("thread") {
    on_another_thread([&] { scope.reset(); });
  }
  SUBCASE("subtask") {
    scope->fork([&] { scope.reset(); });
    scope->join();
  }
}

TEST_CASE("destroying an open scope from elsewhere ends the program with its name and the fix") {
  for (const std::string destroyer : {"thread", "subtask"}) {
    const std::string command = "exec /proc/$PPID/exe --threads=" + std::to_string(thread_limit()) +
                                " --no-skip --test-case='child process' --subcase=" + destroyer +
                                " 2>&1";
    std::FILE* const child = popen(command.c_str(), "r");
    REQUIRE(child != nullptr);
    std::string output;
    for (int next = 0; (next = std::fgetc(child)) != EOF;) output += static_cast<char>(next);
    const int status = pclose(child);
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT));
    check_says(std::runtime_error(output), {"doomed", "was destroyed", "Call close()"});
  }
}

}  // namespace contract::fatal_misuse
