#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "text_search/matching.hpp"

namespace requests {

using seconds = std::chrono::duration<double>;

constexpr std::size_t short_shards = 8;
constexpr std::size_t long_shards = 512;
constexpr std::size_t one_long_in = 50;

/// A search over a run of shards.
struct request {
  seconds arrival;  ///< From the start of the run.
  std::size_t first;
  std::size_t count;

  [[nodiscard]] bool is_short() const { return count == short_shards; }
};

/// The text, the query, and the right answer for each shard.
class workload {
 public:
  explicit workload(const std::filesystem::path& folder);

  /// Requests with Poisson arrivals; at an infinite rate all arrive at once.
  [[nodiscard]] std::vector<request> schedule(std::size_t count, double per_second,
                                              unsigned seed) const;

  /// Searches one of the request's shards.
  [[nodiscard]] text_search::hits search(const request& asked, std::size_t index,
                                         text_search::stop_check should_stop) const;

  [[nodiscard]] bool is_right(const request& asked,
                              std::span<const text_search::hits> answer) const;

  /// The mean time for one shard on one thread.
  [[nodiscard]] seconds shard_time() const { return shard_time_; }

 private:
  text_search::corpus files_;
  text_search::query wanted_{"cancel scope", 4};
  std::vector<text_search::hits> expected_;
  seconds shard_time_ = seconds::max();
};

}  // namespace requests
