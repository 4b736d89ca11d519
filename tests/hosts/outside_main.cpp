// Scopes work before main() and after it. In a static build that includes the time before the
// library's own initialisers have run.

#include <cstdio>
#include <cstdlib>

#include "workload.hpp"

namespace {

void check(const char* when) {
  if (hosts::everything_works()) return;
  std::fprintf(stderr, "scopes failed in %s\n", when);
  std::_Exit(1);
}

struct checks_at_both_ends {
  const char* when;
  explicit checks_at_both_ends(const char* place) : when(place) { check(when); }
  ~checks_at_both_ends() { check(when); }
};

// Made before anything of the library's, and so destroyed after it.
struct checks_last {
  ~checks_last() { check("the last static destructor"); }
};

const checks_last last;
const checks_at_both_ends global("a static object");

}  // namespace

int main() {
  thread_local const checks_at_both_ends local("a thread_local of the main thread");
  return std::atexit([] { check("an atexit handler"); });
}
