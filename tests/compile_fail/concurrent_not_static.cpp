// Expected: concurrent must be static constexpr bool

#include <taskscope/scope.hpp>

struct joiner {
  bool concurrent = true;
  bool on_complete(taskscope::outcome<void>);
  int result();
};

int main() { taskscope::open(joiner{}).join(); }
