#pragma once

// What a search request does, apart from HTTP.

#include <chrono>
#include <cstddef>
#include <optional>

#include "text_search/matching.hpp"

namespace search_server {

/// What all searches share.
struct search_settings {
  const text_search::corpus& files;
  std::chrono::milliseconds budget;          ///< The most that a request may take.
  std::optional<std::size_t> stalled_shard;  ///< Never answers, as on a dead disk.
};

struct answer {
  text_search::hits best;
  std::size_t hit_count = 0;
  std::size_t shards_searched = 0;  ///< Fewer than all when time ran out.
};

/// Searches as many shards as the calling request's deadline allows. `budget` is that request's
/// whole time, some of which it may have spent in the queue.
/// @throws taskscope::timeout_error if that is no shard.
answer handle_search(const search_settings& shared, const text_search::query& wanted,
                     std::chrono::milliseconds budget);

}  // namespace search_server
