#include <chrono>
#include <cstdio>
#include <taskscope/taskscope.hpp>

int main() {
  auto scope = taskscope::open({.name = "handler", .timeout = std::chrono::hours(1)});
  auto six = scope.fork([] { return 6; });
  auto seven = scope.fork([] { return 7; });
  scope.join();
  std::printf("%d\n", six.get() * seven.get());
}
