#include <spdlog/details/os.h>
#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/sink.h>

#include <stdexcept>
#include <taskscope/integration/logging.hpp>
#include <taskscope/text.hpp>
#include <taskscope/this_task.hpp>
#include <utility>

#include "units.hpp"

namespace taskscope {
namespace {

using spdlog::details::log_msg;

bool comes_from_nested_scope(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const failed_error&) {
    return true;
  } catch (...) {
    return false;
  }
}

class scope_logger final : public observer {
 public:
  scope_logger(std::shared_ptr<spdlog::logger> logger, log_options settings)
      : logger_(std::move(logger)), settings_(settings) {}

  void on_subtask_end(const scope_view& scope, std::size_t index, subtask_state state,
                      const std::exception_ptr& error) override {
    if (state != subtask_state::failed || !settings_.failures) return;
    write(comes_from_nested_scope(error) ? spdlog::level::debug : spdlog::level::warn, scope,
          fmt::format("subtask {} failed: {}", index, printable(message_of(error))));
  }

  void on_unreported_error(const scope_view& scope, const std::exception_ptr& error) override {
    if (!settings_.unreported_errors) return;
    write(spdlog::level::err, scope, "no join reported: " + printable(message_of(error)));
  }

  // Not on_cancel: that may run on the timer's thread, where a slow sink would hold up every other
  // deadline, and where the request's scoped values are not bound.
  void on_close(const scope_view& scope) override {
    const auto age = std::chrono::steady_clock::now() - scope.opened();
    const auto say = [&](spdlog::level::level_enum level, std::string_view what) {
      write(level, scope,
            fmt::format("{}; it was open for {:.1f} ms", what, detail::in_milliseconds(age)));
    };
    const auto reason = scope.cancellation_inherited() ? std::nullopt : scope.cancelled();
    if (reason == cancel_reason::deadline) {
      if (settings_.timeouts) {
        say(spdlog::level::warn, "timed out");
        return;
      }
    } else if (reason && settings_.cancellations) {
      say(spdlog::level::info, fmt::format("cancelled ({})", to_string(*reason)));
    }
    if (age >= settings_.slow.value()) say(spdlog::level::warn, "slow");
  }

 private:
  void write(spdlog::level::level_enum level, const scope_view& scope, std::string_view what) {
    const std::source_location where = scope.location();
    logger_->log({where.file_name(), static_cast<int>(where.line()), where.function_name()}, level,
                 "scope \"{}\": {}", printable(scope.path()), what);
  }

  std::shared_ptr<spdlog::logger> logger_;
  log_options settings_;
};

class scope_path_flag final : public spdlog::custom_flag_formatter {
 public:
  void format(const log_msg& message, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const bool on_callers_thread = message.thread_id == spdlog::details::os::thread_id();
    const std::string text = padded(on_callers_thread ? printable(this_task::scope_path()) : "?");
    line.append(text.data(), text.data() + text.size());
  }

  [[nodiscard]] std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<scope_path_flag>();
  }

 private:
  // spdlog pads only its own flags. fmt counts in characters, so it never cuts one in two.
  [[nodiscard]] std::string padded(std::string text) const {
    using side = spdlog::details::padding_info::pad_side;
    if (!padinfo_.enabled()) return text;
    const std::size_t width = padinfo_.width_;
    if (padinfo_.truncate_) text = fmt::format("{:.{}}", text, width);
    if (padinfo_.side_ == side::left) return fmt::format("{:>{}}", text, width);
    if (padinfo_.side_ == side::right) return fmt::format("{:<{}}", text, width);
    return fmt::format("{:^{}}", text, width);
  }
};

class prefixing_sink final : public spdlog::sinks::sink {
 public:
  explicit prefixing_sink(std::shared_ptr<spdlog::logger> target) : target_(std::move(target)) {}

  void log(const log_msg& message) override {
    const std::string path = this_task::scope_path();
    std::string text = path.empty() ? "" : '[' + printable(path) + "] ";
    text.append(message.payload.data(), message.payload.size());
    target_->log(message.time, message.source, message.level, text);
  }

  void flush() override { target_->flush(); }
  void set_pattern(const std::string& pattern) override { target_->set_pattern(pattern); }
  void set_formatter(std::unique_ptr<spdlog::formatter> formatter) override {
    target_->set_formatter(std::move(formatter));
  }

 private:
  std::shared_ptr<spdlog::logger> target_;
};

}  // namespace

std::shared_ptr<observer> log_observer(std::shared_ptr<spdlog::logger> logger,
                                       log_options settings) {
  if (!logger) throw std::invalid_argument("taskscope::log_observer() was given no logger.");
  return std::make_shared<scope_logger>(std::move(logger), settings);
}

std::unique_ptr<spdlog::formatter> scope_path_formatter(std::string pattern) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  add_scope_path_flag(*formatter);
  formatter->set_pattern(std::move(pattern));
  return formatter;
}

void add_scope_path_flag(spdlog::pattern_formatter& formatter, char flag) {
  formatter.add_flag<scope_path_flag>(flag);
}

std::shared_ptr<spdlog::logger> with_scope_path(std::shared_ptr<spdlog::logger> target) {
  if (!target) throw std::invalid_argument("taskscope::with_scope_path() was given no logger.");
  const spdlog::logger& behind = *target;
  auto front = std::make_shared<spdlog::logger>(
      behind.name(), std::make_shared<prefixing_sink>(std::move(target)));
  front->set_level(behind.level());
  return front;
}

}  // namespace taskscope
