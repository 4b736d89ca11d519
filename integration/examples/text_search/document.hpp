#pragma once

// From files to lines that can be compared.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace text_search {

/// Unicode code points, without case, accents or invisible characters such as a byte-order mark.
using folded_text = std::vector<std::int32_t>;

/// Folds `text`; nothing if it is not UTF-8.
std::optional<folded_text> fold(std::string_view text);

struct line {
  std::size_t number;  ///< From 1.
  std::string text;    ///< As in the file, without the space around it.
  folded_text letters;
};

/// The line's runs of letters, folded, in UTF-8.
std::vector<std::string> words_of(const line& source);

struct document {
  std::string path;
  std::vector<line> lines;  ///< Those that are not blank.
  std::string problem;      ///< Why the file was left out, if it was.
};

/// Reads a UTF-8 text file with any line endings. For another file it gives the `problem`.
document read_document(const std::filesystem::path& path);

/// The files under a folder in order of name, without links, hidden entries and `build` folders.
/// For a file, that file.
/// @throws std::runtime_error if there is no such folder, or one cannot be read.
std::vector<std::filesystem::path> list_files(const std::filesystem::path& root);

}  // namespace text_search
