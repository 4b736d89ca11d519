#include "workload.hpp"

#include <algorithm>

namespace requests {

workload::workload(const std::filesystem::path& folder, std::size_t shard_letters)
    : files_(folder, shard_letters), expected_(files_.shards().size()) {
  const request everything{{}, 0, expected_.size(), true};
  for (int round = 0; round != 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t index = 0; index != everything.count; ++index) {
      expected_[index] = search(everything, index);
    }
    const seconds time = std::chrono::steady_clock::now() - start;
    shard_time_ = std::min(shard_time_, time / static_cast<double>(everything.count));
  }
}

text_search::hits workload::search(const request& asked, std::size_t index) const {
  const auto& shards = files_.shards();
  return text_search::search_shard(shards[(asked.first + index) % shards.size()], wanted_,
                                   text_search::never_stop);
}

bool workload::is_right(const request& asked, std::span<const text_search::hits> answer) const {
  std::size_t shard = asked.first;
  return answer.size() == asked.count && std::ranges::all_of(answer, [&](const auto& found) {
           return found == expected_[shard++ % expected_.size()];
         });
}

}  // namespace requests
