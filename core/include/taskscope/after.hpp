#pragma once

/// @file
/// The edges of a task graph: `scope.fork(after(a, b), fn)`.

#include <array>
#include <functional>
#include <iterator>
#include <taskscope/detail/subtask_record.hpp>
#include <taskscope/subtask.hpp>
#include <vector>

namespace taskscope {

namespace detail {

template <subtask_result T>
edge edge_from(const subtask<T>& handle) noexcept {
  return {.source = subtask_access::record(handle)};
}

template <class Handle>
auto edge_from(std::reference_wrapper<Handle> handle) noexcept
    -> decltype(edge_from(handle.get())) {
  return edge_from(handle.get());
}

template <class Handle>
auto edge_from(Handle* handle) noexcept -> decltype(edge_from(*handle)) {
  return handle != nullptr ? edge_from(*handle) : edge{};
}

/// What after() returns: the edges, and the result type at the start of each that passes one.
template <class Edges, subtask_result... Results>
struct predecessors {
  Edges edges;
};

}  // namespace detail

/// A range of subtask handles, or of pointers or reference wrappers to them.
template <class Range>
concept handle_range = requires(Range& range) {
  detail::edge_from(*std::ranges::begin(range));
  std::ranges::end(range);
};

/// Makes a fork start once all of `handles` have succeeded, and passes it each result that is not
/// void, as a const reference. If one does not succeed, the fork never runs and is unavailable.
/// The handles must be from the same scope, and must live until fork() has returned.
template <subtask_result... Results>
[[nodiscard]] auto after(const subtask<Results>&... handles) noexcept {
  using edges = std::array<detail::edge, sizeof...(Results)>;
  return detail::predecessors<edges, Results...>{edges{detail::edge_from(handles)...}};
}

/// Orders a fork after a range of handles, and passes it nothing. It may call get() on them.
template <handle_range Range>
[[nodiscard]] auto after(Range&& handles) {
  detail::predecessors<std::vector<detail::edge>> list;
  if constexpr (requires { std::ranges::size(handles); }) {
    list.edges.reserve(static_cast<std::size_t>(std::ranges::size(handles)));
  }
  for (auto&& handle : handles) list.edges.push_back(detail::edge_from(handle));
  return list;
}

}  // namespace taskscope
