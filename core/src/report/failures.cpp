#include "report/failures.hpp"

#include <cstdio>
#include <mutex>
#include <new>
#include <set>
#include <string>
#include <taskscope/text.hpp>
#include <tuple>
#include <utility>
#include <vector>

#include "os/process_wide.hpp"
#include "report/messages.hpp"
#include "report/observers.hpp"

namespace taskscope::detail {
namespace {

void tell_observers(const cancel_scope& scope, const failure& thrown) noexcept {
  for_each_error(thrown, [&](const std::exception_ptr& error) {
    notify(scope, &observer::on_unreported_error, error);
  });
}

class error_sites {
 public:
  bool add(std::source_location where, const void* kind) {
    site place{where.file_name(), where.line(), where.column(), kind};
    const std::lock_guard lock(mutex_);
    return sites_.insert(std::move(place)).second;
  }

 private:
  using site = std::tuple<std::string, unsigned, unsigned, const void*>;
  std::mutex mutex_;
  std::set<site> sites_;
};

void write_late_error(const cancel_scope& scope, const failure& thrown) noexcept try {
  // all() and any() cannot know where they were called, but each call has its own callables.
  const std::source_location where = scope.site.location;
  if (!is_first_error_at(where, where.line() == 0 ? thrown.late_kind : nullptr)) return;
  std::fprintf(stderr,
               "taskscope: %s: a subtask threw after it had been cancelled, which join() does not "
               "report: %s. Install an observer to hear of every such error.\n",
               describe(scope).c_str(), printable(message_of(thrown.error.nested_ptr())).c_str());
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): nothing could be written
}

}  // namespace

bool is_first_error_at(std::source_location where, const void* kind) {
  return process_wide<error_sites>().add(where, kind);
}

void log_failure(cancel_scope& scope, const failure& thrown) noexcept {
  scope.mark_for_reset();
  if (!scope.failures.add(thrown)) tell_observers(scope, thrown);
}

[[gnu::noinline]] std::exception_ptr explain_verdict(cancel_scope& scope, verdict state) noexcept {
  scope.mark_for_reset();
  try {
    return scope.failures.explanation(state, [&] {
      return std::make_exception_ptr(state_error(no_result_message(scope, state)));
    });
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void throw_failed(cancel_scope& scope, const std::exception_ptr& from_result) {
  scope.mark_for_reset();
  std::vector<std::exception_ptr> left_out;
  failed_error error = scope.failures.make_error(describe(scope), from_result, left_out);
  for (const std::exception_ptr& each : left_out) {
    notify(scope, &observer::on_unreported_error, each);
  }
  throw error;
}

void throw_interrupted(const cancel_scope& scope) {
  const cause why = scope.cancellation.recorded();
  if (why == own(cancel_reason::deadline)) throw timeout_error(describe(scope) + " timed out");
  throw cancelled_error(reason_of(why), describe(scope));
}

void report_unthrown(cancel_scope& scope, bool join_returned) noexcept {
  // The cancelled_error that such a scope throws is dropped further out, so it cannot stand for
  // them.
  const bool passes_late_errors_up =
      is_inherited(scope.cancellation.recorded()) && scope.parent->observers() == scope.observers();
  for (const failure& thrown : scope.failures.take_unthrown()) {
    if (passes_late_errors_up && thrown.late_kind != nullptr) {
      log_failure(*scope.parent, thrown);
    } else if (scope.observers() != nullptr) {
      tell_observers(scope, thrown);
    } else if (join_returned && thrown.late_kind != nullptr) {
      write_late_error(scope, thrown);
    }
  }
}

}  // namespace taskscope::detail
