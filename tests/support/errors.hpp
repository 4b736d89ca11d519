#pragma once

// Throwing errors on purpose, and looking at those that come back.

#include <doctest/doctest.h>

#include <concepts>
#include <exception>
#include <initializer_list>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <taskscope/core.hpp>

namespace support {

/// Stands for an exception from a user's code.
struct planted_error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The Error that `fn` throws. The test fails if it throws none.
template <std::derived_from<std::exception> Error, std::invocable F>
Error thrown(F fn) {
  try {
    fn();
  } catch (const Error& error) {
    return error;
  }
  FAIL_CHECK("nothing was thrown");
  throw std::logic_error("an exception was expected");
}

/// The Error that joining `scope` throws.
template <std::derived_from<std::exception> Error = taskscope::failed_error, class Joiner>
Error join_error(taskscope::scope<Joiner>& scope) {
  return thrown<Error>([&] { scope.join(); });
}

inline void check_says(const std::exception& error, std::initializer_list<std::string_view> parts) {
  const std::string message = error.what();
  for (const std::string_view part : parts) {
    CHECK_MESSAGE(message.find(part) != std::string::npos, message, " <- lacks: ", part);
  }
}

inline std::string cause_of(const taskscope::failed_error& error) {
  return taskscope::message_of(error.cause());
}

/// The messages in errors(), with a space between them.
inline std::string errors_of(const taskscope::failed_error& error) {
  std::string text;
  for (const std::exception_ptr& each : error.errors()) {
    if (!text.empty()) text += ' ';
    text += taskscope::message_of(each);
  }
  return text;
}

}  // namespace support
