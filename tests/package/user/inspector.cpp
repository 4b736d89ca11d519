#include <iostream>
#include <taskscope/integration.hpp>
#include <taskscope/taskscope.hpp>

int main() {
  auto scope = taskscope::open({.name = "inspected"});
  std::cout << taskscope::to_json(taskscope::snapshot()) << '\n';
}
