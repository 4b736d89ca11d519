#include "text_search/corpus.hpp"

#include <fmt/core.h>

#include <stdexcept>
#include <taskscope/taskscope.hpp>

namespace text_search {

corpus::corpus(const std::filesystem::path& root, std::size_t letters_per_shard)
    : documents_(taskscope::map({.name = "load"}, list_files(root), read_document)) {
  for (const document& file : documents_) {
    if (!file.problem.empty()) fmt::print(stderr, "{}\n", file.problem);
  }
  std::erase_if(documents_, [](const document& file) { return file.lines.empty(); });
  if (documents_.empty()) {
    throw std::runtime_error(
        fmt::format("there is no text to search in \"{}\"", taskscope::printable(root.string())));
  }

  for (const document& file : documents_) {
    for (auto next = file.lines.begin(); next != file.lines.end();) {
      const auto first = next;
      std::size_t letters = 0;
      do {
        letters += next->letters.size();
      } while (++next != file.lines.end() && letters < letters_per_shard);
      shards_.push_back({&file, {first, next}});
    }
  }
}

}  // namespace text_search
