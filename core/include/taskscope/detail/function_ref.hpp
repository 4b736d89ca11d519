#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <taskscope/callable.hpp>
#include <type_traits>
#include <utility>

namespace taskscope::detail {

/// A borrowed `void()` callable, by which templates hand code to the compiled engine.
class function_ref {
 public:
  template <std::invocable F>
    requires(!std::same_as<std::remove_cvref_t<F>, function_ref>)
  // NOLINTNEXTLINE(google-explicit-constructor,bugprone-forwarding-reference-overload)
  function_ref(F&& fn) noexcept
      : target_(std::addressof(fn)),
        call_([](void* target) { (*static_cast<std::remove_reference_t<F>*>(target))(); }) {}

  void operator()() const { call_(target_); }

 private:
  void* target_;
  void (*call_)(void*);
};

/// Has `around` call `fn`, and returns what `fn` returned. `around` calls it or throws.
/// `who` names the public call in a message.
template <std::invocable<function_ref> Around, std::invocable F>
auto call_through(const char* who, Around around, F&& fn) {
  reject_null(fn, who);
  using result = std::decay_t<std::invoke_result_t<F>>;
  if constexpr (std::is_void_v<result>) {
    around([&] { std::forward<F>(fn)(); });
  } else {
    std::optional<result> value;
    around([&] { value.emplace(std::forward<F>(fn)()); });
    return std::move(*value);  // NOLINT(bugprone-unchecked-optional-access)
  }
}

}  // namespace taskscope::detail
