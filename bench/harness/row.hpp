#pragma once

// A row is one piece of work done in several ways, its sides. The first side is taskscope's.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

namespace bench {

using clock = std::chrono::steady_clock;
using seconds = std::chrono::duration<double>;

constexpr double nanoseconds_in(seconds time) { return time.count() * 1e9; }

struct side {
  std::string name;
  // Runs for about the given time and returns a cost. Throws if a result is wrong.
  std::function<double(seconds)> sample;
  // False for a peer that is shown, but that the ratio does not count.
  bool baseline = true;
};

// What a row should reach. Zero means that there is no such target.
struct target {
  double ratio = 0;  // the best baseline's cost over taskscope's is at least this
  double limit = 0;  // taskscope's cost is at most this
};

inline constexpr target no_target{};

enum class quantity : std::uint8_t { nanoseconds, bytes };

struct row {
  std::string name;
  target goal;
  std::vector<side> sides;
  quantity cost = quantity::nanoseconds;
  std::string per{};  // what a cost is for: "subtask", "scope", or empty for the whole
  int most_rounds = std::numeric_limits<int>::max();
  // Pools keep memory from earlier rows, so a row that measures memory needs a process to itself.
  bool fresh_process = false;
};

struct catalog {
  std::vector<row> rows;
  bool quick = false;

  // A size that the quick check cuts down.
  [[nodiscard]] std::size_t large(std::size_t size) const { return quick ? size / 100 : size; }
};

// Throws std::runtime_error, saying what went wrong, unless the condition holds.
void check(bool condition, const char* what);

// 100000 as "100,000".
std::string spelled(std::size_t count);

}  // namespace bench
