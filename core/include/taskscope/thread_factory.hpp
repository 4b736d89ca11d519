#pragma once

/// @file
/// A thread for each subtask, in place of TBB's workers.

#include <functional>
#include <string>
#include <thread>

namespace taskscope {

/// Starts a thread that calls its argument, and returns that thread, still joinable.
/// One scope makes one call at a time, from any thread.
using thread_factory = std::function<std::thread(std::function<void()>)>;

/// A factory whose threads are named prefix0, prefix1 and so on. Copies share the count.
/// Linux keeps 15 bytes of a name, so a long prefix is cut to leave room for the number.
[[nodiscard]] thread_factory named_threads(std::string prefix);

}  // namespace taskscope
