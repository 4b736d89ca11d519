// Scopes in destructors while an exception is on its way, and the unwinding of pthread_cancel().

#include <doctest/doctest.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <taskscope/taskscope.hpp>

#include "workload.hpp"

namespace hosts {
namespace {

void unwind_through_scopes(bool& worked) {
  const works_when_destroyed guard{worked};
  throw std::range_error("on its way");
}

}  // namespace

TEST_CASE("scopes work in a destructor during unwinding") {
  bool worked = false;
  CHECK_THROWS_AS(unwind_through_scopes(worked), std::range_error);
  CHECK(worked);
}

TEST_CASE("scopes work in a destructor while a subtask unwinds") {
  bool worked = false;
  auto scope = taskscope::open();
  scope.fork([&] { unwind_through_scopes(worked); });
  CHECK_THROWS_AS(scope.join(), taskscope::failed_error);
  CHECK(worked);
}

TEST_CASE("scopes work in a destructor while their owner unwinds out of an open scope") {
  bool worked = false;
  const auto leave_unjoined = [&] {
    auto scope = taskscope::open();
    scope.fork([] {});
    unwind_through_scopes(worked);
  };
  CHECK_THROWS_AS(leave_unjoined(), std::range_error);
  CHECK(worked);
}

TEST_CASE("pthread_cancel unwinds through with and within and shielded and blocking") {
  static const taskscope::scoped_value<int> value;
  static std::atomic<int> unwound = 0;
  const auto body = [](void* /*unused*/) -> void* {
    const std::shared_ptr<void> outermost(nullptr, [](void* /*unused*/) { ++unwound; });
    value.with(1, [] {
      taskscope::within({.timeout = std::chrono::hours(1)}, [] {
        taskscope::shielded([] {
          taskscope::blocking([] {
            pthread_cancel(pthread_self());
            pthread_testcancel();
          });
        });
      });
    });
    return nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  REQUIRE(pthread_create(&thread, nullptr, body, nullptr) == 0);
  pthread_join(thread, &result);
  CHECK(result == PTHREAD_CANCELED);
  CHECK(unwound == 1);
  CHECK(taskscope::snapshot().empty());
}

}  // namespace hosts
