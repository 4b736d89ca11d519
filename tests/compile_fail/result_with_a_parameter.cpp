// Expected: result(), without parameters

#include <taskscope/scope.hpp>

struct joiner {
  bool on_complete(taskscope::outcome<void>);
  int result(int);
};

int main() { taskscope::open(joiner{}).join(); }
