#pragma once

// Runs rows under Google Benchmark. Each row, on each thread count, is one benchmark, and each of
// its iterations is a round in which every side takes a turn.

#include <string>
#include <vector>

#include "harness/row.hpp"

namespace bench {

struct plan {
  std::string filter = ".";
  std::vector<int> threads;  // empty: as many as there are cores
  double seconds = 0.6;
  int rounds = 15;
  int near =
      0;  // unless 0: the longest round trip between two cores, in ns, at which a round counts
  std::string json_file;
  bool quick = false;
  bool list = false;
  std::string only_side;  // "row/side": print one sample of it, and nothing else
};

// Returns whether some row matched, and every result was right. A missed target is no error.
bool run(const catalog& rows, const plan& settings);

}  // namespace bench
