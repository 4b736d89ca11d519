#pragma once

#include <cstdint>
#include <optional>
#include <taskscope/errors.hpp>

namespace taskscope::detail {

/// Why a scope was cancelled, if it was, in one byte that can be set atomically.
enum class cause : std::uint8_t { none = 0, inherited_bit = 0x80 };

constexpr cause own(cancel_reason reason) noexcept {
  return static_cast<cause>(static_cast<unsigned>(reason) + 1);
}

/// What a scope gets when the one around it has `outer`.
constexpr cause inherited(cause outer) noexcept {
  return static_cast<cause>(static_cast<unsigned>(outer) |
                            static_cast<unsigned>(cause::inherited_bit));
}

constexpr bool is_inherited(cause why) noexcept { return why == inherited(why); }

/// Whether the scope has decided for itself that it needs no more: its joiner has, or cancel() was
/// called. Any other cause *interrupts* it.
constexpr bool is_decision(cause why) noexcept {
  return why == own(cancel_reason::joiner) || why == own(cancel_reason::requested);
}

/// `why` must not be none.
constexpr cancel_reason reason_of(cause why) noexcept {
  return static_cast<cancel_reason>(
      (static_cast<unsigned>(why) & ~static_cast<unsigned>(cause::inherited_bit)) - 1);
}

constexpr std::optional<cancel_reason> optional_reason(cause why) noexcept {
  return why == cause::none ? std::nullopt : std::optional(reason_of(why));
}

}  // namespace taskscope::detail
