#pragma once

// Approximate matching: the CPU-bound work that the examples fan out. Nothing here knows how it is
// scheduled, so the same code runs on one thread, on a task_group and in a scope.

#include <cstddef>
#include <string_view>
#include <vector>

#include "text_search/corpus.hpp"

namespace text_search {

/// What to look for, and how many insertions, deletions and replacements to allow.
class query {
 public:
  static constexpr std::size_t max_letters = 128;

  /// @throws std::invalid_argument with a message for whoever typed it.
  query(std::string_view text, std::size_t max_edits);

  [[nodiscard]] const folded_text& letters() const { return letters_; }
  [[nodiscard]] std::size_t max_edits() const { return max_edits_; }

 private:
  folded_text letters_;
  std::size_t max_edits_;
};

/// A line with a part that is `edits` away from the query.
struct hit {
  const document* source;
  const line* where;
  std::size_t edits;

  bool operator==(const hit&) const = default;
};

using hits = std::vector<hit>;

/// Says whether the answer is no longer wanted, as taskscope::this_task::is_cancelled does.
using stop_check = bool (*)();

inline bool never_stop() { return false; }

/// The shard's hits in order of line. It asks `should_stop` at each line and each 256 letters, and
/// returns only some of the hits once that is true.
hits search_shard(const shard& part, const query& wanted, stop_check should_stop);

/// At most `count` hits: those with the fewest edits, and among equals the earliest in `found`.
hits best_of(hits found, std::size_t count);

/// The start of the hit's line, at most 160 bytes and whole characters.
std::string_view preview(const hit& found);

}  // namespace text_search
