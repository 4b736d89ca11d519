#pragma once

// The ways of serving requests that are compared. One handler runs on all of them.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace requests {

using time_point = std::chrono::steady_clock::time_point;

constexpr time_point no_deadline = time_point::max();

enum class side : std::uint8_t {
  plain_group,     ///< task_groups, in requests that are enqueued in one arena.
  isolated_group,  ///< The same, isolated; their tasks check the deadline.
  two_arenas,      ///< That, with the large requests in an arena of lower priority.
  own_thread,      ///< A new thread for each request, which forks nothing.
  service,
};

/// Thrown where a handler on task_groups finds that it is late.
struct too_late {};

class server {
 public:
  /// It is given whether the request has been answered.
  using completion = std::function<void(bool)>;

  virtual ~server() = default;

  /// Waits for its requests. It must precede destruction.
  virtual void drain() = 0;

  /// Only two_arenas looks at `is_large`.
  virtual void submit(bool is_large, time_point deadline, std::function<void()> handler,
                      completion done) = 0;

  // For handlers.

  /// Calls `body` for each number below `count`, in parallel.
  virtual void fork_join(std::size_t count, time_point deadline,
                         const std::function<void(std::size_t)>& body) const = 0;
  virtual void sleep_for(std::chrono::microseconds time) const;
  virtual void yield() const {}
};

std::unique_ptr<server> make_server(side which);

}  // namespace requests
