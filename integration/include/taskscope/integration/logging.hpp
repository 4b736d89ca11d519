#pragma once

/// @file
/// Scopes in an spdlog log. This header only declares spdlog's classes.

#include <chrono>
#include <memory>
#include <string>
#include <taskscope/observer.hpp>
#include <taskscope/time.hpp>

/// @cond
namespace spdlog {
class formatter;
class logger;
class pattern_formatter;
}  // namespace spdlog
/// @endcond

namespace taskscope {

/// What log_observer() writes, for designated initialisers.
struct log_options {
  /// A warning for each subtask that fails. A failure that only passes up from a nested scope is
  /// repeated at debug level.
  bool failures = true;
  /// A warning when a scope closes whose own deadline had passed.
  bool timeouts = true;
  /// A warning when a scope closes that was open at least this long, unless its timeout is logged.
  any_duration slow = std::chrono::seconds(1);
  /// An error for each exception that no join() reported.
  bool unreported_errors = true;
  /// An info line when a scope closes in which any other cancellation began.
  bool cancellations = false;
};

/// An observer that writes to `logger`; install it with observe(). Each entry is one line of valid
/// UTF-8. It is written by the task concerned, never by the thread that keeps the deadlines.
/// @param logger Is called from many threads, so its sinks must be the `_mt` ones.
/// @param settings What to write.
/// @throws std::invalid_argument if `logger` is null.
[[nodiscard]] std::shared_ptr<observer> log_observer(std::shared_ptr<spdlog::logger> logger,
                                                     log_options settings = {});

/// A formatter for an spdlog pattern in which `%*` is the printable() this_task::scope_path().
/// Widths work as for other flags: `%-20*`. An asynchronous logger formats on a thread that is in
/// no scope, and there the flag gives `?`: use with_scope_path() for such a logger.
[[nodiscard]] std::unique_ptr<spdlog::formatter> scope_path_formatter(std::string pattern);

/// Adds the flag of scope_path_formatter() to a formatter that has flags of your own. As for any
/// custom flag, call its `set_pattern` afterwards.
void add_scope_path_flag(spdlog::pattern_formatter& formatter, char flag = '*');

/// A logger that puts `[path] ` before each message from inside a scope, on the calling thread, and
/// passes it on to `target`, which may be asynchronous. It starts with the target's name and level.
/// @throws std::invalid_argument if `target` is null.
[[nodiscard]] std::shared_ptr<spdlog::logger> with_scope_path(
    std::shared_ptr<spdlog::logger> target);

}  // namespace taskscope
