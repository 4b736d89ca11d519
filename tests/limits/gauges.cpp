#include "gauges.hpp"

#include <malloc.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

namespace limits {
namespace {

long status_field(std::string_view name) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name)) return std::stol(line.substr(name.size()));
  }
  throw std::runtime_error("/proc/self/status has no " + std::string(name));
}

// Not RLIMIT_AS, which would count the untouched stacks of thousands of threads.
const std::jthread memory_cap([](const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (status_field("VmRSS:") * 1024 > 2048 * mebibyte) {
      std::fputs("the tests went over their cap on memory\n", stderr);
      std::abort();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
});

double milliseconds_for(const std::function<void(std::size_t)>& work, std::size_t size) {
  const std::clock_t start = std::clock();
  work(size);
  return 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

}  // namespace

long resident_bytes() {
  malloc_trim(0);
  return status_field("VmRSS:") * 1024;
}

long thread_count() { return status_field("Threads:"); }

void at_size(const char* what, std::size_t size, const std::function<void(std::size_t)>& work) {
  if (std::getenv("TASKSCOPE_GROWTH") == nullptr) {
    work(size);
    return;
  }
  const double small = milliseconds_for(work, size / 10);
  const double large = milliseconds_for(work, size);
  std::printf("%zu %s: %.0f ms of processor time, %.1f times that of a tenth as many\n", size, what,
              large, large / small);
}

}  // namespace limits
