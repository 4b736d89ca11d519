#include "text_search/matching.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>

namespace text_search {
namespace {

// The least edit distance between `pattern` and any part of `text`; nothing if told to stop.
// After each letter, column[n] is the distance from the first n letters of the pattern to the best
// part that ends there. column[0] stays 0, since a part may start anywhere.
std::optional<std::size_t> fewest_edits(const folded_text& pattern, const folded_text& text,
                                        stop_check should_stop) {
  const std::size_t rows = pattern.size();
  std::array<std::size_t, query::max_letters + 1> column;
  std::iota(column.data(), column.data() + rows + 1, std::size_t{0});
  std::size_t fewest = rows;
  for (std::size_t position = 0; position != text.size(); ++position) {
    if (position % 256 == 0 && should_stop()) return std::nullopt;
    std::size_t diagonal = 0;
    for (std::size_t row = 1; row <= rows; ++row) {
      const std::size_t replaced = diagonal + (pattern[row - 1] == text[position] ? 0U : 1U);
      diagonal = column[row];
      column[row] = std::min({replaced, diagonal + 1, column[row - 1] + 1});
    }
    fewest = std::min(fewest, column[rows]);
  }
  return fewest;
}

}  // namespace

query::query(std::string_view text, std::size_t max_edits) : max_edits_(max_edits) {
  std::optional<folded_text> folded = fold(text);
  if (!folded) throw std::invalid_argument("the query is not UTF-8");
  letters_ = std::move(*folded);
  if (letters_.empty()) throw std::invalid_argument("the query is empty");
  if (letters_.size() > max_letters) {
    throw std::invalid_argument(
        fmt::format("the query has {} letters, and the limit is {}", letters_.size(), max_letters));
  }
  if (max_edits >= letters_.size()) {
    throw std::invalid_argument(
        fmt::format("with {} edits every line would match a query of {} letters; allow at most {}",
                    max_edits, letters_.size(), letters_.size() - 1));
  }
}

hits search_shard(const shard& part, const query& wanted, stop_check should_stop) {
  hits found;
  for (const line& next : part.lines) {
    const auto edits = fewest_edits(wanted.letters(), next.letters, should_stop);
    if (!edits) break;
    if (*edits <= wanted.max_edits()) found.push_back({part.source, &next, *edits});
  }
  return found;
}

hits best_of(hits found, std::size_t count) {
  std::ranges::stable_sort(found, {}, &hit::edits);
  found.resize(std::min(found.size(), count));
  return found;
}

std::string_view preview(const hit& found) {
  const std::string& text = found.where->text;
  std::size_t length = std::min<std::size_t>(text.size(), 160);
  while ((static_cast<unsigned char>(text[length]) & 0xc0U) == 0x80) --length;
  return {text.data(), length};
}

}  // namespace text_search
