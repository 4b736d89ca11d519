// Runs the tests with TBB held to, or widened to, the number of threads in --threads=N.

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "skipping.hpp"

int main(int argc, char** argv) {
  constexpr std::string_view flag = "--threads=";
  const int cores = tbb::info::default_concurrency();
  int threads = cores;
  for (int index = 1; index < argc; ++index) {
    if (std::string_view(argv[index]).starts_with(flag)) {
      threads = std::stoi(argv[index] + flag.size());
    }
  }
  doctest::Context tests(argc, argv);
  for (int wanted = threads + 1; wanted <= support::most_threads_needed; ++wanted) {
    tests.addFilter("test-suite-exclude", support::needs_threads(wanted).data);
  }
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                  static_cast<std::size_t>(threads));
  if (threads <= cores) return tests.run();
  // A scheduler that ends without tbb::finalize detaches its workers as they exit. With many,
  // glibc's pthread_detach() can then read a stack that has been unmapped. This one never ends.
  [[maybe_unused]] static const auto* volatile kept = new tbb::task_scheduler_handle(tbb::attach{});
  return tbb::task_arena(threads).execute([&] { return tests.run(); });
}
