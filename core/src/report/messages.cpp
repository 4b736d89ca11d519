#include "report/messages.hpp"

#include <taskscope/errors.hpp>

#include "tree/cancel_scope.hpp"
#include "tree/thread_state.hpp"

namespace taskscope {
namespace {

const char* explain(cancel_reason reason) noexcept {
  switch (reason) {
    case cancel_reason::joiner:
      return "a joiner had seen enough";
    case cancel_reason::requested:
      return "cancel() was called";
    case cancel_reason::deadline:
      return "a deadline passed";
    case cancel_reason::stop_token:
      return "a stop token was stopped";
    case cancel_reason::tbb_group:
      return "an enclosing TBB group was cancelled";
    case cancel_reason::closed:
      return "a scope was left before its join()";
  }
  return "";
}

std::string step_of(const detail::cancel_scope& node) {
  const std::string_view name = detail::name_of(node);
  return name.empty() ? detail::file_and_line(node.site.location) : std::string(name);
}

}  // namespace

const char* to_string(cancel_reason reason) noexcept {
  switch (reason) {
    case cancel_reason::joiner:
      return "joiner";
    case cancel_reason::requested:
      return "requested";
    case cancel_reason::deadline:
      return "deadline";
    case cancel_reason::stop_token:
      return "stop_token";
    case cancel_reason::tbb_group:
      return "tbb_group";
    case cancel_reason::closed:
      return "closed";
  }
  return "unknown";
}

cancelled_error::cancelled_error(cancel_reason reason, const std::string& subject)
    : message_(subject + " was cancelled: " + explain(reason)), reason_(reason) {}

namespace detail {

std::string file_and_line(std::source_location location) {
  if (location.line() == 0) return {};
  const std::string_view file = location.file_name();
  return std::string(file.substr(file.rfind('/') + 1)) + ':' + std::to_string(location.line());
}

std::string_view name_of(const cancel_scope& node) noexcept {
  if (node.details != nullptr && !node.details->name.empty()) return node.details->name;
  return node.site.form != nullptr ? node.site.form : "";
}

std::string path_of(const cancel_scope& node) {
  // Bounded, or an error that climbs out of a deep recursion would take quadratic time.
  constexpr int most_steps = 16;
  std::string path = step_of(node);
  if (node.phase() == scope_phase::closed) return path;
  const cancel_scope* next = node.parent;
  for (int steps = 1; next != nullptr && steps != most_steps; ++steps, next = next->parent) {
    path.insert(0, step_of(*next) + '/');
  }
  if (next == nullptr) return path;
  const cancel_scope* const root =
      next->parent == nullptr ? next : next->opened_at.top->inherited->root;
  if (root == nullptr) return ".../" + path;
  return step_of(*root) + (root == next ? "/" : "/.../") + path;
}

std::string describe(const cancel_scope& node) {
  std::string text = "scope \"" + path_of(node) + '"';
  if (!name_of(node).empty() && node.site.location.line() != 0) {
    text += " (" + file_and_line(node.site.location) + ')';
  }
  return text;
}

std::string describe_from_outside(const cancel_scope& node) {
  const thread_guard guard(*node.thread);
  return describe(node);
}

std::string no_result_message(const cancel_scope& scope, verdict state) {
  std::string why = "a subtask that it comes after did not succeed";
  if (state == verdict::withdrawn) {
    why = "it was cancelled through its handle";
  } else if (state == verdict::cancelled) {
    why = std::string("the scope was cancelled before it ended, as ") +
          explain(reason_of(scope.cancellation.recorded()));
  }
  return describe(scope) + ": the subtask has no result: " + why + ". Check state() before get().";
}

}  // namespace detail
}  // namespace taskscope
