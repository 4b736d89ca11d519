#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <new>

#include "os/system.hpp"

namespace taskscope::detail {

/// The process's one T. It is never destroyed, since the library's threads may outlive main(). The
/// child of a fork() gets a new one: there those threads are gone, perhaps with its lock held.
template <std::default_initializable T>
T& process_wide() noexcept {
  alignas(T) static std::array<std::byte, sizeof(T)> storage;
  static T* const only = [] {
    os::after_fork([] { ::new (storage.data()) T; });
    return ::new (storage.data()) T;
  }();
  return *only;
}

}  // namespace taskscope::detail
