#include "task/failure_log.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <new>
#include <span>
#include <string>
#include <utility>

namespace taskscope {
namespace detail {

struct failure_report {
  std::vector<std::exception_ptr> errors;
  std::size_t count = 0;
  std::string origin;  // the message of the scope in which the cause was thrown
};

namespace {

constexpr std::size_t most_errors = 64;

std::size_t weight(const failure& thrown) noexcept {
  return thrown.nested != nullptr ? thrown.nested->error_count() : 1;
}

void flatten_into(failure_report& report, const failure& thrown,
                  std::vector<std::exception_ptr>& left_out) {
  for_each_error(thrown, [&](const std::exception_ptr& error) {
    if (std::ranges::find(report.errors, error) != report.errors.end()) {
      --report.count;
    } else if (report.errors.size() < most_errors) {
      report.errors.push_back(error);
    } else {
      left_out.push_back(error);
    }
  });
}

}  // namespace

const failure* failure_log::find(const std::exception_ptr& error) const noexcept {
  const auto found = std::ranges::find_if(
      kept_, [&](const failure& kept) { return kept.error.nested_ptr() == error; });
  return found != kept_.end() ? &*found : nullptr;
}

bool failure_log::add(const failure& thrown) noexcept {
  const std::lock_guard guard(lock_);
  if (find(thrown.error.nested_ptr()) != nullptr) return true;
  count_ += weight(thrown);
  try {
    if (kept_.size() < most_errors) {
      kept_.push_back(thrown);
      return true;
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as if it were full
  }
  overflowed_ = true;
  return false;
}

void failure_log::blame_hook(const failure& thrown) noexcept {
  const std::lock_guard guard(lock_);
  if (!from_hook_) from_hook_ = thrown;
}

failed_error failure_log::make_error(const std::string& scope,
                                     const std::exception_ptr& from_result,
                                     std::vector<std::exception_ptr>& left_out) {
  const std::exception_ptr cause_pointer =
      from_hook_ ? from_hook_->error.nested_ptr() : from_result;
  const failure* const logged = find(cause_pointer);
  std::optional<failure> cause = logged != nullptr ? *logged : from_hook_;
  if (!cause)
    attempt([&] { std::rethrow_exception(cause_pointer); },
            [&](const failure& thrown) { cause = thrown; });
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  const failure& first = *cause;

  auto report = std::make_shared<failure_report>();
  // A cause that is not in a full log is most likely one of those that were counted but not kept.
  report->count = count_ + (logged != nullptr || overflowed_ ? 0 : weight(first));
  flatten_into(*report, first, left_out);
  for (const failure& kept : kept_) {
    if (&kept != logged) flatten_into(*report, kept, left_out);
  }

  std::string message = scope + ": ";
  message += first.subtask ? "subtask " + std::to_string(*first.subtask) : "the joiner";
  if (first.nested != nullptr) {
    report->origin = first.nested->report_->origin;
    message += " failed in " + report->origin;
  } else {
    message += " failed: ";
    message += first.standard != nullptr ? first.standard->what() : unknown_exception;
    report->origin = message;
  }
  if (report->count > 1) message += " (and " + std::to_string(report->count - 1) + " more)";

  failed_error error(message, first.nested != nullptr ? *first.nested : first.error,
                     std::move(report));
  thrown_ = true;
  return error;
}

std::span<const failure> failure_log::take_unthrown() noexcept {
  if (std::exchange(thrown_, true)) return {};
  return kept_;
}

void failure_log::clear() noexcept {
  kept_.clear();
  count_ = 0;
  overflowed_ = thrown_ = false;
  from_hook_.reset();
  explanations_ = {};
}

}  // namespace detail

failed_error::failed_error(const std::string& message, const std::nested_exception& cause,
                           std::shared_ptr<const detail::failure_report> report)
    : std::runtime_error(message), std::nested_exception(cause), report_(std::move(report)) {}

std::span<const std::exception_ptr> failed_error::errors() const noexcept {
  if (report_ == nullptr) return {};  // moved from
  return report_->errors;
}

std::size_t failed_error::error_count() const noexcept {
  return report_ != nullptr ? report_->count : 0;
}

}  // namespace taskscope
