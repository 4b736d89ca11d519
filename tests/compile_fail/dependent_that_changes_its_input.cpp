// Expected: fn to take a const reference to each result

#include <taskscope/taskscope.hpp>

int main() {
  auto scope = taskscope::open();
  auto source = scope.fork([] { return 1; });
  scope.fork(taskscope::after(source), [](int& value) { ++value; });
}
