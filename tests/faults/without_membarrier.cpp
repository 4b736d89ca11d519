// Runs the program in its arguments with membarrier() refused from before that program is loaded.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "sandbox.hpp"

int main(int argc, char** argv) {
  if (argc > 1 && faults::refuse_membarrier()) execv(argv[1], argv + 1);
  std::perror("without_membarrier PROGRAM [ARGUMENT...]");
  return EXIT_FAILURE;
}
