#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "mixes.hpp"
#include "text_search/matching.hpp"

namespace requests {

/// The text, the query, and the right answer for each shard.
class workload {
 public:
  workload(const std::filesystem::path& folder, std::size_t shard_letters);

  /// Searches one of the request's shards.
  [[nodiscard]] text_search::hits search(const request& asked, std::size_t index) const;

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
