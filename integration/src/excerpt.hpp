#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace taskscope::detail {

// At most 200 bytes of `text`, and dots if there was more.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t most = 200;
  if (text.size() <= most) return std::string(text);
  std::size_t length = most;
  // Back to the start of a UTF-8 character, which has at most three further bytes.
  while (length > most - 3 && (static_cast<unsigned char>(text[length]) & 0xc0U) == 0x80) --length;
  std::string cut(text.substr(0, length + 3));
  cut.replace(length, 3, "...");
  return cut;
}

}  // namespace taskscope::detail
