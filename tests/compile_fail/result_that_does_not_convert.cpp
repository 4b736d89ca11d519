// Expected: result must convert to the joiner's value_type

#include <taskscope/taskscope.hpp>

int main() {
  auto scope = taskscope::open(taskscope::all_successful<int>{});
  scope.fork([] { return "text"; });
}
