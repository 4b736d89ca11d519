// Runs the program in its arguments with membarrier() refused from before that program is loaded.
// With --fatal, that call kills the program.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "sandbox.hpp"

int main(int argc, char** argv) {
  const bool is_fatal = argc > 1 && std::string_view(argv[1]) == "--fatal";
  char** const command = argv + (is_fatal ? 2 : 1);
  const bool is_refused =
      is_fatal ? faults::refuse_membarrier(SECCOMP_RET_KILL_PROCESS) : faults::refuse_membarrier();
  if (*command != nullptr && is_refused) execv(*command, command);
  std::perror("without_membarrier [--fatal] PROGRAM [ARGUMENT...]");
  return EXIT_FAILURE;
}
