// Each case reads a freed subtask record on purpose. The records come from the library's own pools,
// and a case passes only if AddressSanitizer reports the read all the same.

#include <doctest/doctest.h>

#include <taskscope/taskscope.hpp>
#include <thread>
#include <utility>

namespace {

namespace ts = taskscope;

ts::subtask<int> finished_subtask() {
  auto scope = ts::open();
  auto answer = scope.fork([] { return 42; });
  scope.join();
  return answer;
}

int read(const volatile int* dangling) { return *dangling; }

TEST_CASE("reading a result after its handle was dropped is reported") {
  auto answer = finished_subtask();
  const int* const value = &answer.get();
  answer = {};
  read(value);
}

TEST_CASE("reading what another thread has freed is reported") {
  auto answer = finished_subtask();
  const int* const value = &answer.get();
  std::thread([&] { answer = {}; }).join();
  read(value);
}

TEST_CASE("reading a capture after its subtask has ended is reported") {
  const int* capture = nullptr;
  auto scope = ts::open();
  scope.fork([&capture, number = 42] { capture = &number; });
  scope.join();
  read(capture);
}

}  // namespace
