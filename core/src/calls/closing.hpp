#pragma once

#include <concepts>
#include <cstdint>

#include "model/scope_node.hpp"
#include "model/thread_state.hpp"

namespace taskscope::detail {

/// Cancels what is unfinished, waits for it, and takes the node out of the tree.
void close_node(scope_node& node) noexcept;

/// The same, for a node that nobody will use again.
void close_and_recycle(scope_node& node) noexcept;

/// Closes this thread's scopes that are newer than the lane with this id, newest first.
void close_since(thread_state& self, std::uint64_t id) noexcept;

/// Closes them, and throws a structure_error which says that `who` left one open.
[[noreturn]] void reject_left_open(thread_state& self, std::uint64_t id, const char* who);

/// Calls `fn`, and closes any scope that it leaves open. That is an error, unless it threw.
template <std::invocable F>
[[gnu::always_inline]] inline void leaving_nothing_open(thread_state& self, const char* who, F fn) {
  const std::uint64_t id = self.last_id;
  try {
    fn();
  } catch (...) {
    close_since(self, id);
    throw;
  }
  if (self.top->id > id && self.top->kind == lane_kind::scope) [[unlikely]] {
    reject_left_open(self, id, who);
  }
}

}  // namespace taskscope::detail
