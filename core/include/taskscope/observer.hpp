#pragma once

/// @file
/// Events from every scope, for logs, traces and metrics.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <taskscope/errors.hpp>
#include <taskscope/outcome.hpp>

namespace taskscope {

namespace detail {
struct cancel_scope;
}

/// The scope, or within() call, that an event is about. Valid until the observer's call returns.
class scope_view {
 public:
  /// @cond
  explicit scope_view(const detail::cancel_scope& node) noexcept : node_(&node) {}
  /// @endcond

  /// A number that no other scope in the process has. Never 0.
  [[nodiscard]] std::uint64_t id() const noexcept;
  /// The id of the scope whose task opened this one, or 0.
  [[nodiscard]] std::uint64_t parent_id() const noexcept;
  /// The name from options, else the one-line form, else empty.
  [[nodiscard]] std::string_view name() const noexcept;
  /// As this_task::scope_path() in one of its subtasks. A scope without a name shows as file:line.
  [[nodiscard]] std::string path() const;
  /// Where it was opened.
  [[nodiscard]] std::source_location location() const noexcept;
  /// When it was opened.
  [[nodiscard]] std::chrono::steady_clock::time_point opened() const noexcept;
  /// Where its cancellation began, if it has been cancelled.
  [[nodiscard]] std::optional<cancel_reason> cancelled() const noexcept;
  /// Whether the cancellation began in an enclosing scope, and not in this one.
  [[nodiscard]] bool cancellation_inherited() const noexcept;

 private:
  const detail::cancel_scope* node_;
};

/// Hears what scopes do. Override what you need, and install it with observe().
///
/// The calls come from many threads at once, on the path of the work itself. They must not fork on,
/// join or close the scope in question. An exception from one is discarded.
class observer {
 public:
  virtual ~observer() = default;

  /// On the owner's thread, before any other event of the scope.
  virtual void on_open([[maybe_unused]] const scope_view& scope) {}

  /// Once at most: at once where a cancellation begins, and for a scope that inherits it (or
  /// whose reserve join_until() has used up), on the owner's thread when its subtasks have ended.
  virtual void on_cancel([[maybe_unused]] const scope_view& scope,
                         [[maybe_unused]] cancel_reason reason) {}

  /// On the subtask's thread, just before it runs. A subtask that never runs has no events.
  virtual void on_subtask_start([[maybe_unused]] const scope_view& scope,
                                [[maybe_unused]] std::size_t index) {}

  /// On the same thread, once the joiner has heard of it. `error` is null unless it failed.
  virtual void on_subtask_end([[maybe_unused]] const scope_view& scope,
                              [[maybe_unused]] std::size_t index,
                              [[maybe_unused]] subtask_state state,
                              [[maybe_unused]] const std::exception_ptr& error) {}

  /// For each error that no failed_error carried out of join(): the scope timed out, was cancelled
  /// or closed, its joiner let the error pass, or there were more than 64.
  virtual void on_unreported_error([[maybe_unused]] const scope_view& scope,
                                   [[maybe_unused]] const std::exception_ptr& error) {}

  /// On the owner's thread, after every other event of the scope.
  virtual void on_close([[maybe_unused]] const scope_view& scope) {}
};

/// Keeps an observer installed. A scope reports to the observers that were installed when it was
/// opened, from its first event to its last, and keeps them alive that long.
class [[nodiscard]] observation {
 public:
  /// Installs nothing.
  observation() noexcept = default;
  /// Takes over from `other`.
  observation(observation&& other) noexcept = default;
  /// Removes this one's observer, and takes over from `other`.
  observation& operator=(observation&& other) noexcept;
  /// Removes the observer: scopes opened from now on do not report to it.
  ~observation();

 private:
  friend observation observe(std::shared_ptr<observer> listener);
  std::shared_ptr<observer> listener_;
};

/// Installs `listener`, beside any others, for as long as the result lives. For any thread.
/// @throws std::invalid_argument if it is null.
observation observe(std::shared_ptr<observer> listener);

}  // namespace taskscope
