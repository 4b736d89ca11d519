// Expected: a consumer void(T), which returns nothing

#include <taskscope/taskscope.hpp>

int main() {
  taskscope::open(taskscope::consume<int>([](int value) { return value > 0; })).join();
}
