#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <taskscope/callable.hpp>
#include <utility>

namespace taskscope::parts {

/// `fn` in a form that std::function takes, even if it cannot be copied. `who` is the joiner.
template <std::move_constructible F>
auto stored_function(F fn, const char* who) {
  reject_null(fn, who);
  if constexpr (std::copy_constructible<F>) {
    return fn;
  } else {
    return [shared = std::make_shared<F>(std::move(fn))]<class Argument>(Argument&& argument) {
      return std::invoke(*shared, std::forward<Argument>(argument));
    };
  }
}

}  // namespace taskscope::parts
