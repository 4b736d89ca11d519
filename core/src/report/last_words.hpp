#pragma once

// An exception from a scope's destructor ends the program if the scope is held by something whose
// own destructor may not throw, such as a std::unique_ptr. The C++ runtime may then not print what
// the exception says. Nothing tells the thrower beforehand, so for as long as such an exception
// exists, a terminate handler is in place that prints the message and calls the one before it.

#include <concepts>
#include <exception>
#include <memory>
#include <string>

namespace taskscope::detail {

/// While a copy of the result lives, std::terminate() on this thread prints `message`.
[[nodiscard]] std::shared_ptr<void> print_at_terminate(const std::string& message);

template <std::derived_from<std::exception> Error>
[[noreturn]] void throw_from_destructor(const std::string& message) {
  struct destructor_error final : Error {
    explicit destructor_error(const std::string& text)
        : Error(text), handler(print_at_terminate(text)) {}
    std::shared_ptr<void> handler;
  };
  throw destructor_error(message);
}

}  // namespace taskscope::detail
