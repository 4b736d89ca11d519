#include "ledger.hpp"

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <taskscope/errors.hpp>
#include <utility>

namespace property {

void require(bool holds, const char* promise, std::source_location where) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: broken promise: %s\n", where.file_name(), where.line(), promise);
  std::abort();
}

ledger::~ledger() {
  entry* const newest = newest_.load(std::memory_order_relaxed);
  for (entry* each = newest; each != nullptr; each = each->next) each->let_go();
  for (entry* each = newest; each != nullptr; each = each->next) each->audit(*this);
  for (entry* each = newest; each != nullptr;) delete std::exchange(each, each->next);
}

void error_entry::audit(const ledger& book) const {
  if (!book.observed) return;
  require(reports.count() != 0, "every error reaches a caller or the observer");
  seen.traced_errors.add();
}

void account_for(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const planned_error& planned) {
    planned.entry->reports.add();
  } catch (const taskscope::failed_error& failure) {
    for (const std::exception_ptr& each : failure.errors()) account_for(each);
  } catch (const taskscope::cancelled_error&) {  // NOLINT(bugprone-empty-catch): checked at join
  } catch (const taskscope::timeout_error&) {    // NOLINT(bugprone-empty-catch): checked at join
  } catch (const std::exception& other) {
    // The trees misuse nothing, so this can only be a joiner with no result to give.
    const std::string_view message = other.what();
    require(message.starts_with("all_successful") || message.starts_with("any_successful") ||
                message.starts_with("a quorum"),
            other.what());
  }
}

}  // namespace property
