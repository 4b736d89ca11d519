#include "text_search/document.hpp"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <taskscope/text.hpp>
#include <utility>

namespace text_search {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t largest_file = 16 << 20;

std::string read_bytes(const fs::path& path) {
  const std::uintmax_t size = fs::file_size(path);
  if (size > largest_file) throw std::runtime_error("it is larger than 16 MiB");
  std::string bytes(size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.read(bytes.data(), std::ssize(bytes))) {
    throw std::system_error(errno, std::generic_category(), "it cannot be read");
  }
  return bytes;
}

std::string_view take_line(std::string_view& rest) {
  const std::string_view taken = rest.substr(0, rest.find_first_of("\r\n"));
  rest.remove_prefix(taken.size());
  if (!rest.empty()) rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  return taken;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::vector<line> split_lines(std::string_view rest) {
  if (rest.find('\0') != std::string_view::npos) {
    throw std::runtime_error("it has NUL bytes, so it is binary or UTF-16; save text as UTF-8");
  }
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  std::vector<line> lines;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view text = trimmed(take_line(rest));
    std::optional<folded_text> letters = fold(text);
    if (!letters) {
      throw std::runtime_error(fmt::format("line {} is not UTF-8; save text as UTF-8", number));
    }
    if (!letters->empty()) lines.push_back({number, std::string(text), std::move(*letters)});
  }
  return lines;
}

void add_files(const fs::path& folder, std::vector<fs::path>& files) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) {
    throw std::runtime_error(fmt::format("cannot read the folder \"{}\": {}",
                                         taskscope::printable(folder.string()), error.message()));
  }
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || entry.is_symlink()) continue;
    if (entry.is_regular_file()) files.push_back(entry.path().lexically_normal());
    if (entry.is_directory() && name != "build") add_files(entry.path(), files);
  }
}

}  // namespace

std::optional<folded_text> fold(std::string_view text) {
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD |
                                     UTF8PROC_STRIPMARK | UTF8PROC_IGNORE | UTF8PROC_LUMP);
  folded_text letters(text.size());
  // A letter can fold into several. Then the first call only says how much room is needed.
  while (true) {
    const auto room = std::ssize(letters);
    const auto needed = utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                           std::ssize(text), letters.data(), room, options);
    if (needed < 0) return std::nullopt;
    letters.resize(static_cast<std::size_t>(needed));
    if (needed <= room) return letters;
  }
}

std::vector<std::string> words_of(const line& source) {
  std::vector<std::string> words;
  bool in_word = false;
  for (const std::int32_t letter : source.letters) {
    const bool continues = std::exchange(in_word, utf8proc_category_string(letter)[0] == 'L');
    if (!in_word) continue;
    if (!continues) words.emplace_back();
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto length = static_cast<std::size_t>(utf8proc_encode_char(letter, bytes.data()));
    words.back().append(reinterpret_cast<const char*>(bytes.data()), length);
  }
  return words;
}

document read_document(const fs::path& path) {
  try {
    std::vector<line> lines = split_lines(read_bytes(path));
    return {.path = path, .lines = std::move(lines), .problem = {}};
  } catch (const std::runtime_error& error) {
    return {.path = path,
            .lines = {},
            .problem = fmt::format("skipped \"{}\": {}", taskscope::printable(path.string()),
                                   error.what())};
  }
}

std::vector<fs::path> list_files(const fs::path& root) {
  std::error_code reported_below;
  if (fs::is_regular_file(root, reported_below)) return {root};
  std::vector<fs::path> files;
  add_files(root, files);
  std::ranges::sort(files);
  return files;
}

}  // namespace text_search
