#pragma once

#include <cstdint>

namespace faults {

/// Fails calls of operator new and mmap, on any thread, while it lives. oneTBB's own calls are left
/// alone.
class memory_shortage {
 public:
  enum class extent : std::uint8_t { once, from_then_on };

  /// The first `granted` calls succeed.
  memory_shortage(long granted, extent lasts);
  memory_shortage(const memory_shortage&) = delete;
  ~memory_shortage();

  /// How many calls of each kind have been failed in this process.
  static long refused_blocks();
  static long refused_pages();
};

}  // namespace faults
