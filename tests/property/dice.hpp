#pragma once

// Random choices. Each task gets dice of its own, so a seed fixes the program whatever the
// schedule.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string_view>

namespace property {

class dice {
 public:
  dice() : dice(0) {}

  // Hashed, because neighbouring seeds would otherwise begin with related choices.
  explicit dice(std::uint64_t seed)
      : engine_(std::hash<std::string_view>{}({reinterpret_cast<char*>(&seed), sizeof seed})) {}

  /// From 0 to `count` - 1.
  std::size_t below(std::size_t count) { return (engine_() >> 32) % count; }

  bool one_in(std::size_t count) { return below(count) == 0; }

  /// Dice for another task.
  dice split() { return dice(engine_()); }

 private:
  std::linear_congruential_engine<std::uint64_t, 6364136223846793005, 1, 0> engine_;
};

}  // namespace property
