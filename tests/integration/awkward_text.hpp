#pragma once

#include <string>

// A quote, a backslash, a newline, a terminal escape, a NUL, an accent and a byte that is not
// UTF-8.
inline const std::string awkward = std::string("a\"b\\c\nd\x1b") + '\0' + "é\xff";
inline const std::string awkward_in_json = std::string("a\"b\\c\nd\x1b") + '\0' + "é\uFFFD";
inline const std::string awkward_in_logs = R"(a\"b\\c\nd\x1b\x00é\xff)";
