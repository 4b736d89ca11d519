#pragma once

// Input that looks random but is the same in every run, and work of a chosen length.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "harness/row.hpp"
#include "harness/tally.hpp"

namespace bench {

constexpr std::uint64_t scramble(std::uint64_t value) {
  value = (value + 1) * 0x9e3779b97f4a7c15;
  return value ^ (value >> 29U);
}

// Each step needs the one before, so the time is in proportion to `steps`. It is never inlined, so
// that every side runs the same instructions.
[[gnu::noinline]] inline std::uint64_t churn(std::uint64_t value, std::size_t steps) {
  for (; steps != 0; --steps) value = scramble(value);
  return value;
}

// The steps of churn() that take this long on this machine.
inline std::size_t steps_for(seconds length) {
  static const seconds one_step = [] {
    constexpr std::size_t steps = 20'000;
    volatile std::uint64_t value = 0;  // keeps the call between the two readings of the clock
    seconds best = seconds::max();
    for (int attempt = 0; attempt != 50; ++attempt) {
      const auto start = clock::now();
      value = churn(value, steps);
      best = std::min<seconds>(best, clock::now() - start);
    }
    return best / steps;
  }();
  return static_cast<std::size_t>(length / one_step);
}

// A subtask body that works for this long.
inline auto busy_for(seconds length) {
  return [steps = steps_for(length)](std::size_t index) { tally::add(churn(index, steps)); };
}

inline std::vector<std::uint32_t> scrambled_keys(std::size_t count) {
  std::vector<std::uint32_t> keys(count);
  for (std::size_t index = 0; index != count; ++index) {
    keys[index] = static_cast<std::uint32_t>(scramble(scramble(index)));
  }
  return keys;
}

// Depends on each key and on its place.
inline std::uint64_t fingerprint(const std::vector<std::uint32_t>& keys) {
  std::uint64_t sum = 0;
  for (std::size_t index = 0; index != keys.size(); ++index) sum += keys[index] * (index + 1);
  return sum;
}

}  // namespace bench
