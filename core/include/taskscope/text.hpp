#pragma once

/// @file
/// Users' names and messages, made safe to show.

#include <exception>
#include <string>
#include <string_view>

namespace taskscope {

/// `text` as one line of valid UTF-8. Backslashes and double quotes get a backslash; control
/// characters and bytes that are not UTF-8 become `\n`, `\r`, `\t` or `\xNN`.
[[nodiscard]] std::string printable(std::string_view text);

/// The what() of the exception in `error`, or a note that it has none.
[[nodiscard]] std::string message_of(const std::exception_ptr& error);

}  // namespace taskscope
