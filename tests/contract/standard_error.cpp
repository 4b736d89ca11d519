// What the library writes to standard error. Each case runs in a child process.

#include <sys/resource.h>

#include "prelude.hpp"
#include "support/child.hpp"

namespace contract::standard_error {

// A subtask that throws after its scope has been cancelled.
void throw_late(ts::scope<>& scope, const char* message) {
  scope.fork([&scope, message] {
    scope.cancel();
    throw planted_error(message);
  });
  scope.join();
}

TEST_CASE("child process" * doctest::skip()) {
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  auto scope =
      std::make_unique<ts::scope<>>(ts::await_all_successful{}, ts::options{.name = "doomed"});
  SUBCASE("thread") {
    on_another_thread([&] { scope.reset(); });
  }
  SUBCASE("subtask") {
    scope->fork([&] { scope.reset(); });
    scope->join();
  }
  SUBCASE("unjoined") {
    scope->fork([] {});
    scope.reset();
  }
  SUBCASE("late") {
    for (const char* message : {"first\nline", "second"}) {
      auto repeated = ts::open({.name = "repeated"});
      throw_late(repeated, message);
    }
    throw_late(*scope, "elsewhere");
  }
  SUBCASE("observed") {
    const ts::observation installed = ts::observe(std::make_shared<ts::observer>());
    auto observed = ts::open();
    throw_late(observed, "heard");
  }
}

TEST_CASE("destroying an open scope from elsewhere ends the program with its name and the fix") {
  for (const char* destroyer : {"thread", "subtask"}) {
    child(destroyer).check_aborted_with({"doomed", "was destroyed", "Call close()", "co_await"});
  }
}

TEST_CASE("an unjoined scope in a unique_ptr ends the program with its name and the fix") {
  child("unjoined")
      .check_aborted_with({"taskscope: scope \"doomed\"", "Call join()", "unique_ptr"});
}

TEST_CASE("a late error that would leave no trace is written once for each place, as one line") {
  const child late("late");
  CHECK(late.status == 0);
  check_says(std::runtime_error(late.output), {"repeated", "first\\nline", "doomed", "elsewhere"});
  CHECK(late.output.find("second") == std::string::npos);
}

TEST_CASE("a late error is not written if there is an observer") {
  const child observed("observed");
  CHECK(observed.status == 0);
  CHECK(observed.output.find("heard") == std::string::npos);
}

}  // namespace contract::standard_error
