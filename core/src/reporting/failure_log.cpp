#include "reporting/failure_log.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <new>
#include <span>
#include <string>
#include <utility>

#include "model/scope_node.hpp"
#include "reporting/messages.hpp"
#include "reporting/observers.hpp"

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

template <std::invocable<const std::exception_ptr&> F>
void for_each_error(const failure& thrown, F fn) {
  if (thrown.nested != nullptr) {
    std::ranges::for_each(thrown.nested->errors(), fn);
  } else {
    fn(thrown.error.nested_ptr());
  }
}

void tell_observers(const scope_node& scope, const failure& thrown) noexcept {
  for_each_error(thrown, [&](const std::exception_ptr& error) {
    notify(scope, &observer::on_unreported_error, error);
  });
}

void flatten_into(const scope_node& scope, failure_report& report, const failure& thrown) {
  for_each_error(thrown, [&](const std::exception_ptr& error) {
    if (std::ranges::find(report.errors, error) != report.errors.end()) {
      --report.count;
    } else if (report.errors.size() < most_errors) {
      report.errors.push_back(error);
    } else {
      notify(scope, &observer::on_unreported_error, error);
    }
  });
}

}  // namespace

const failure* failure_log::find(const std::exception_ptr& error) const noexcept {
  const auto found = std::ranges::find_if(
      kept_, [&](const failure& kept) { return kept.error.nested_ptr() == error; });
  return found != kept_.end() ? &*found : nullptr;
}

void failure_log::add(scope_node& scope, const failure& thrown) noexcept {
  scope.mark_for_cleaning();
  {
    const std::lock_guard guard(lock_);
    if (find(thrown.error.nested_ptr()) != nullptr) return;
    count_ += weight(thrown);
    try {
      if (kept_.size() < most_errors) {
        kept_.push_back(thrown);
        return;
      }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as if it were full
    }
    overflowed_ = true;
  }
  tell_observers(scope, thrown);
}

void failure_log::add_from_hook(scope_node& scope, const failure& thrown) noexcept {
  add(scope, thrown);
  const std::lock_guard guard(lock_);
  if (!from_hook_) from_hook_ = thrown;
}

[[gnu::noinline]] std::exception_ptr failure_log::explanation(scope_node& scope,
                                                              verdict state) noexcept {
  scope.mark_for_cleaning();
  const std::lock_guard guard(lock_);
  std::exception_ptr& made =
      explanations_[static_cast<std::size_t>(state) - static_cast<std::size_t>(verdict::cancelled)];
  if (!made) {
    try {
      made = std::make_exception_ptr(state_error(no_result_message(scope, state)));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): get() has a plainer message
    }
  }
  return made;
}

failed_error failure_log::make_error(const scope_node& scope,
                                     const std::exception_ptr& from_result) {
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
  flatten_into(scope, *report, first);
  for (const failure& kept : kept_) {
    if (&kept != logged) flatten_into(scope, *report, kept);
  }

  std::string message = describe(scope) + ": ";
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

void failure_log::report_unthrown(const scope_node& scope) noexcept {
  if (std::exchange(thrown_, true)) return;
  for (const failure& kept : kept_) tell_observers(scope, kept);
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
