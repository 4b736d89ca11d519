#include "workload.hpp"

#include <algorithm>
#include <random>

namespace requests {

workload::workload(const std::filesystem::path& folder)
    : files_(folder, 2048), expected_(files_.shards().size()) {
  const request everything{{}, 0, expected_.size()};
  for (int round = 0; round != 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t index = 0; index != everything.count; ++index) {
      expected_[index] = search(everything, index, text_search::never_stop);
    }
    const seconds time = std::chrono::steady_clock::now() - start;
    shard_time_ = std::min(shard_time_, time / static_cast<double>(everything.count));
  }
}

std::vector<request> workload::schedule(std::size_t count, double per_second, unsigned seed) const {
  std::mt19937 random(seed);
  std::exponential_distribution<double> gap;
  std::vector<request> all(count);
  seconds time{};
  for (std::size_t index = 0; index != count; ++index) {
    time += seconds(gap(random) / per_second);
    // Long ones come in step, so that every schedule holds the same share of them.
    all[index] = {.arrival = time,
                  .first = random() % expected_.size(),
                  .count = index % one_long_in == one_long_in / 2 ? long_shards : short_shards};
  }
  return all;
}

text_search::hits workload::search(const request& asked, std::size_t index,
                                   text_search::stop_check should_stop) const {
  const auto& shards = files_.shards();
  return text_search::search_shard(shards[(asked.first + index) % shards.size()], wanted_,
                                   should_stop);
}

bool workload::is_right(const request& asked, std::span<const text_search::hits> answer) const {
  std::size_t shard = asked.first;
  return answer.size() == asked.count && std::ranges::all_of(answer, [&](const auto& found) {
           return found == expected_[shard++ % expected_.size()];
         });
}

}  // namespace requests
