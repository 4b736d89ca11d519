#include "text_search/matching.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <string_view>

#include "scratch_folder.hpp"

namespace matching {

using namespace text_search;

// The textbook definition.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  if (from.empty() || to.empty()) return from.size() + to.size();
  if (from[0] == to[0]) return edit_distance(from.substr(1), to.substr(1));
  return 1 + std::min({edit_distance(from.substr(1), to), edit_distance(from, to.substr(1)),
                       edit_distance(from.substr(1), to.substr(1))});
}

hits search_line(const line& only, const query& wanted, stop_check should_stop = never_stop) {
  return search_shard({nullptr, {&only, 1}}, wanted, should_stop);
}

line line_of(const std::string& text) { return {1, text, fold(text).value()}; }

TEST_CASE("a hit's edits are the least distance to any part of the line") {
  std::mt19937 random(1);
  const auto word = [&](std::size_t most) {
    std::string made(1 + random() % most, ' ');
    for (char& letter : made) letter = "abc"[random() % 3];
    return made;
  };
  for (int round = 0; round != 5000; ++round) {
    const std::string pattern = word(5);
    const std::string text = word(8);
    std::size_t least = pattern.size();
    for (std::size_t first = 0; first != text.size(); ++first) {
      for (std::size_t length = 1; first + length <= text.size(); ++length) {
        least = std::min(least, edit_distance(pattern, text.substr(first, length)));
      }
    }
    const std::size_t allowed = random() % pattern.size();
    const hits found = search_line(line_of(text), query(pattern, allowed));
    INFO(pattern, " in ", text);
    REQUIRE(found.size() == (least <= allowed ? 1 : 0));
    if (!found.empty()) CHECK(found[0].edits == least);
  }
}

TEST_CASE("a missing, an extra and a wrong letter each cost one edit") {
  for (const char* text : {"the dedline", "the deadlline", "the deedline"}) {
    CHECK(search_line(line_of(text), query("deadline", 3)).at(0).edits == 1);
  }
}

TEST_CASE("case, accents and ligatures cost no edit, and any other letter costs one") {
  for (const char* text : {"CAFÉ FIN", "cafe\u0301 fin", "café\u00a0\ufb01n"}) {
    CHECK(search_line(line_of(text), query("Cafe fin", 0)).size() == 1);
  }
  CHECK(search_line(line_of("\u3300"), query("アハート", 0)).size() == 1);
  CHECK(search_line(line_of("東京都"), query("東北都", 1)).at(0).edits == 1);
}

TEST_CASE("a search can be stopped in the middle of one long line") {
  static int checks = 0;
  const line endless = line_of(std::string(100'000, 'a'));
  CHECK(search_line(endless, query("aa", 0), [] { return ++checks == 3; }).empty());
  CHECK(checks == 3);
}

TEST_CASE("a preview ends between characters") {
  const line wide = line_of(std::string(159, 'x') + "€");
  CHECK(preview({nullptr, &wide, 0}).size() == 159);
}

TEST_CASE("the shards hold every line once, in order") {
  const scratch_folder folder;
  folder.write("a", "one\ntwo\n\nfour\nfive");
  folder.write("b/c", "one\n");
  const corpus files(folder.path(), 5);
  std::string seen;
  for (const shard& part : files.shards()) {
    for (const line& next : part.lines) seen += std::to_string(next.number) + next.text;
    seen += '|';
  }
  CHECK(seen == "1one2two|4four5five|1one|");
}

}  // namespace matching
