// Runs a program on one CPU, from its first instruction: TBB counts the CPUs only once.

#include <sched.h>
#include <unistd.h>

#include <cstddef>
#include <cstdio>

int main(int, char** arguments) {
  cpu_set_t only{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &only);
  if (sched_setaffinity(0, sizeof only, &only) == 0) execv(arguments[1], arguments + 1);
  std::perror("on_one_cpu");
  return 1;
}
