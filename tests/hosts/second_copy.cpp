// Uses a copy of the library, and then loads the plugin in its argument, which has its own.

#include <dlfcn.h>

#include <cstdio>

#include "workload.hpp"

int main(int, char** arguments) {
  if (!hosts::everything_works()) return 1;
  std::fputs("loading\n", stderr);
  void* const plugin = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
  if (plugin == nullptr || !reinterpret_cast<bool (*)()>(dlsym(plugin, "plugin_works"))()) return 1;
  std::fputs("both work\n", stderr);
}
