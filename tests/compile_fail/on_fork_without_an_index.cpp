// Expected: bool on_fork(std::size_t index)

#include <taskscope/scope.hpp>

struct joiner {
  bool on_fork();
  bool on_complete(taskscope::outcome<void>);
  int result();
};

int main() { taskscope::open(joiner{}).join(); }
