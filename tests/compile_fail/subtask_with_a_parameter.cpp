// Expected: a callable that takes nothing, or a std::stop_token

#include <taskscope/taskscope.hpp>

int main() {
  taskscope::open().fork([](int) {});
}
