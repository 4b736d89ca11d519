#pragma once

// What the process is using. Linking this also caps it: at 2 GiB of memory the program ends.

#include <cstddef>
#include <functional>

namespace limits {

inline constexpr long mebibyte = 1L << 20;

/// The bytes of memory in use, leaving out what malloc could give back.
long resident_bytes();

long thread_count();

/// Calls `work` with `size`. If TASKSCOPE_GROWTH is set, it first does so with a tenth of that, and
/// prints the processor time of each. The times are for people to read: a busy machine would make a
/// check of them flaky.
void at_size(const char* what, std::size_t size, const std::function<void(std::size_t)>& work);

}  // namespace limits
