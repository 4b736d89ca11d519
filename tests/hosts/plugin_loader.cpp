// Scopes work in a plugin, and closing it pulls no code from under a thread that still needs it.

#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "thread_census.hpp"

namespace {

void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", otherwise);
  std::_Exit(1);
}

void load_use_and_close(const char* path) {
  void* const plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (plugin == nullptr) require(false, dlerror());
  const auto works = reinterpret_cast<bool (*)()>(dlsym(plugin, "plugin_works"));
  require(works != nullptr && works(), "scopes failed in the plugin");
  require(dlclose(plugin) == 0, "dlclose failed");
}

}  // namespace

int main(int, char** arguments) {
  // This thread exits after the plugin is closed, and the library's idle threads wake later still.
  std::thread(load_use_and_close, arguments[1]).join();
  while (hosts::count_library_threads() != 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  load_use_and_close(arguments[1]);
}
