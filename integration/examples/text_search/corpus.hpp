#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "text_search/document.hpp"

namespace text_search {

/// The work of one subtask: some lines of one document.
struct shard {
  const document* source;
  std::span<const line> lines;
};

/// The text files under a folder, in memory. It never changes, so any thread may read it.
class corpus {
 public:
  /// Reads the files in parallel, and names on standard error those that it leaves out.
  /// @throws std::runtime_error if the folder is missing or has no text.
  explicit corpus(const std::filesystem::path& root, std::size_t letters_per_shard = 8192);
  corpus(const corpus&) = delete;
  corpus& operator=(const corpus&) = delete;

  /// In order of file and line. Never empty.
  [[nodiscard]] const std::vector<shard>& shards() const { return shards_; }
  [[nodiscard]] std::size_t file_count() const { return documents_.size(); }

 private:
  std::vector<document> documents_;
  std::vector<shard> shards_;
};

}  // namespace text_search
