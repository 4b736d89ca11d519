#include <taskscope/taskscope.hpp>

int find_user();
int fetch_order();

int handle() {
  auto scope = taskscope::open();
  auto user = scope.fork([] { return find_user(); });
  auto order = scope.fork([] { return fetch_order(); });
  scope.join();
  return user.get() + order.get();
}
