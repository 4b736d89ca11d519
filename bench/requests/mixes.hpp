#pragma once

// What is asked of the servers: how large requests are, when they arrive, and how they are written.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace requests {

using seconds = std::chrono::duration<double>;

/// How many shards a request searches.
enum class sizes : std::uint8_t {
  one_in_50,   ///< 8, but one in 50 has 512.
  one_in_5,    ///< 8, but one in 5 has 128.
  log_normal,  ///< A median of 8, and a sigma of 1.5.
  alike,       ///< 8.
};

/// How its handler goes through them.
enum class shape : std::uint8_t {
  fan_out,          ///< A subtask for each.
  nested,           ///< A tree of fan-outs, each up to four wide.
  with_wait,        ///< A fan-out, a wait of 200 µs, and another fan-out.
  parallel_for,     ///< One TBB loop.
  serial_yielding,  ///< A plain loop that calls this_task::yield().
  serial,           ///< A plain loop.
};

struct mix {
  std::string_view name;
  sizes spread = sizes::one_in_50;
  shape code = shape::fan_out;
  std::size_t shard_letters = 2048;  ///< About 20 µs.
  std::size_t burst = 1;             ///< How many arrive at once.
};

struct request {
  seconds arrival;    ///< From the start of the run.
  std::size_t first;  ///< Any number; it picks the first shard.
  std::size_t count;
  bool is_large;  ///< Under log-normal sizes, whether it is in the largest tenth.
};

/// Poisson arrivals; at an infinite rate all arrive at once.
std::vector<request> make_schedule(const mix& of, std::size_t count, double per_second,
                                   unsigned seed);

double mean_shards(const std::vector<request>& schedule);

/// The value that `percent` of them do not exceed. Not a number if there is none.
double percentile(std::vector<double> values, double percent);

}  // namespace requests
