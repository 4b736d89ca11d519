#include <oneapi/tbb/task_group.h>

int find_user();
int fetch_order();

int handle() {
  int user = 0;
  int order = 0;
  tbb::task_group group;
  group.run([&] { user = find_user(); });
  group.run_and_wait([&] { order = fetch_order(); });
  return user + order;
}
