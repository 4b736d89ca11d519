#pragma once

// The C++ memory model, as far as the engine uses it. `site` is the code that makes the access.

#include <cstddef>
#include <cstdint>
#include <optional>

namespace model {

/// Fails the check on a data race, or on memory that has been freed.
void access(const volatile void* address, bool writes, const void* site) noexcept;

struct atomic_access {
  volatile void* address;
  std::size_t size;
  int order;
  const void* site;
};

/// May return any value that coherence allows, as a store buffer or a weakly
/// ordered processor would. A sequentially consistent load returns the latest.
std::uint64_t load(const atomic_access& at) noexcept;

void store(const atomic_access& at, std::uint64_t value) noexcept;

/// The first half of a read-modify-write: the latest value. One of the next two must follow: the
/// second if, and only if, the value is not the `expected` one.
std::uint64_t begin_update(const atomic_access& at,
                           std::optional<std::uint64_t> expected = {}) noexcept;
void commit_update(const atomic_access& at, std::uint64_t value) noexcept;
void abandon_update(const atomic_access& at) noexcept;

/// Poisons what allocate() returned. False if the memory came from elsewhere.
bool deallocate(void* memory) noexcept;

}  // namespace model
