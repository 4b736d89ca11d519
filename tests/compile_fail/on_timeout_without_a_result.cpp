// Expected: on_timeout() must take nothing, and return what result() does

#include <taskscope/scope.hpp>

struct joiner {
  bool on_complete(taskscope::outcome<void>);
  int result();
  void on_timeout();
};

int main() { taskscope::open(joiner{}).join(); }
