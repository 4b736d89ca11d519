// Expected: a predicate bool(const outcome<T>&)

#include <taskscope/taskscope.hpp>

int main() {
  taskscope::open(taskscope::all_until<int>([](int value) { return value > 0; })).join();
}
