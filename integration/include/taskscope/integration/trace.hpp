#pragma once

/// @file
/// A timeline of scopes and subtasks, in Chrome's trace format, which Perfetto opens.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <taskscope/observer.hpp>

namespace taskscope {

/// An observer that keeps the latest events; install it with observe(). Its trace shows each scope
/// and subtask on its thread, and each cancellation with its cause.
///
/// Every member is for any thread, at any time. All threads record under one lock, so it suits
/// subtasks of some microseconds and more.
class trace_recorder final : public observer {
 public:
  /// @param max_events How many to keep; the oldest give way. A scope or a subtask makes two. Paths
  /// and messages are cut after 200 bytes, so an event takes 120 to 560 bytes.
  /// @throws std::invalid_argument if it is 0.
  explicit trace_recorder(std::size_t max_events = 100'000);
  /// Drops the events, without saving them.
  ~trace_recorder() override;

  /// The trace so far. What is still running is drawn up to now, and marked `unfinished`.
  [[nodiscard]] std::string to_json() const;

  /// Writes to_json() to a file.
  /// @throws std::system_error if that fails.
  void save(const std::string& path) const;

  /// How many events have given way to newer ones.
  [[nodiscard]] std::uint64_t dropped() const;

 private:
  void on_open(const scope_view& scope) override;
  void on_cancel(const scope_view& scope, cancel_reason reason) override;
  void on_subtask_start(const scope_view& scope, std::size_t index) override;
  void on_subtask_end(const scope_view& scope, std::size_t index, subtask_state state,
                      const std::exception_ptr& error) override;
  void on_close(const scope_view& scope) override;

  class ring;
  std::unique_ptr<ring> events_;
};

}  // namespace taskscope
