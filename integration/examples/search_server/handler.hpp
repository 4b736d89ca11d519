#pragma once

// What a search request does, apart from HTTP.

#include <chrono>
#include <cstddef>
#include <optional>
#include <stop_token>

#include "text_search/matching.hpp"

namespace search_server {

/// What all requests share.
struct service {
  const text_search::corpus& files;
  std::chrono::milliseconds budget;          ///< The most that a request may take.
  std::stop_token shutdown;                  ///< Cancels every request.
  std::optional<std::size_t> stalled_shard;  ///< Never answers, as on a dead disk.
};

struct answer {
  text_search::hits best;
  std::size_t hit_count = 0;
  std::size_t shards_searched = 0;  ///< Fewer than all when time ran out.
};

/// Searches as many shards as the budget allows. request_id must be bound.
/// @throws taskscope::timeout_error if that is none, or the answer itself was late.
/// @throws taskscope::cancelled_error at shutdown.
answer handle_search(const service& shared, const text_search::query& wanted,
                     std::chrono::milliseconds budget);

}  // namespace search_server
