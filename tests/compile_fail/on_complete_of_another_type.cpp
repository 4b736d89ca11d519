// Expected: bool on_complete(outcome<value_type>)

#include <taskscope/scope.hpp>

struct joiner {
  using value_type = int;
  bool on_complete(taskscope::outcome<long>);
  int result();
};

int main() { taskscope::open(joiner{}).join(); }
