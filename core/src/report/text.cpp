#include <taskscope/text.hpp>

#include "task/failure_log.hpp"

namespace taskscope {
namespace {

// The length of the printable character that `text` starts with, or 0. The ranges are those of
// well-formed UTF-8, less the control characters.
std::size_t character_length(std::string_view text) noexcept {
  const auto byte = [&](std::size_t index) {
    return index < text.size() ? static_cast<unsigned char>(text[index]) : 0U;
  };
  const unsigned lead = byte(0);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  unsigned low = 0x80;
  unsigned high = 0xbf;
  if (lead == 0xc2 || lead == 0xe0) low = 0xa0;
  if (lead == 0xf0) low = 0x90;
  if (lead == 0xed) high = 0x9f;
  if (lead == 0xf4) high = 0x8f;
  if (byte(1) < low || byte(1) > high) return 0;
  const std::size_t length = 2 + (lead >= 0xe0 ? 1U : 0U) + (lead >= 0xf0 ? 1U : 0U);
  for (std::size_t index = 2; index < length; ++index) {
    if ((byte(index) & 0xc0U) != 0x80) return 0;
  }
  return length;
}

std::string escape(char byte) {
  constexpr std::string_view special = "\\\"\n\r\t";
  constexpr std::string_view letters = "\\\"nrt";
  constexpr std::string_view digits = "0123456789abcdef";
  if (const std::size_t found = special.find(byte); found != std::string_view::npos) {
    return {'\\', letters[found]};
  }
  const auto value = static_cast<unsigned char>(byte);
  return {'\\', 'x', digits[value / 16U], digits[value % 16U]};
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = text[0] == '\\' || text[0] == '"' ? 0 : character_length(text);
    if (length != 0) {
      safe += text.substr(0, length);
    } else {
      safe += escape(text[0]);
    }
    text.remove_prefix(length != 0 ? length : 1);
  }
  return safe;
}

std::string message_of(const std::exception_ptr& error) {
  if (!error) return "no error";
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    return thrown.what();
  } catch (...) {
    return detail::unknown_exception;
  }
}

}  // namespace taskscope
