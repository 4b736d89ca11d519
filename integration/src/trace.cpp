// Each event is recorded as it happens, so that work which never ends shows too. Beginnings and
// ends are paired only on export, where either may be missing.

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <deque>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <taskscope/integration/trace.hpp>
#include <taskscope/text.hpp>
#include <utility>

#include "excerpt.hpp"
#include "json.hpp"
#include "units.hpp"

namespace taskscope {

using std::chrono::steady_clock;

namespace detail {

enum class event_kind : std::uint8_t { begin, end, cancel };

struct trace_event {
  event_kind kind;
  std::optional<std::size_t> subtask;  // none: the event is the scope's own
  const char* verdict = nullptr;       // a subtask's state, or the reason for a cancellation
  std::string error;
  bool inherited = false;
  pid_t thread = 0;
  std::uint64_t scope = 0;
  std::string path;
  steady_clock::time_point time;
};

}  // namespace detail

namespace {

using detail::event_kind;
using detail::json;
using event = detail::trace_event;

event make_event(event_kind kind, const scope_view& scope,
                 std::optional<std::size_t> subtask = std::nullopt) {
  thread_local const pid_t thread = gettid();
  event made{};
  made.kind = kind;
  made.subtask = subtask;
  made.thread = thread;
  made.scope = scope.id();
  made.path = detail::excerpt(scope.path());
  return made;
}

const char* state_name(subtask_state state) {
  if (state == subtask_state::success) return "success";
  return state == subtask_state::failed ? "failed" : "unavailable";
}

class trace_writer {
 public:
  void slice(const event& subject, steady_clock::time_point from, steady_clock::time_point to,
             const char* note) {
    json entry = subject.subtask ? start(subject, "X", "subtask",
                                         subject.path + " #" + std::to_string(*subject.subtask))
                                 : start(subject, "X", "scope", subject.path);
    entry["ts"] = detail::in_microseconds(from.time_since_epoch());
    entry["dur"] = detail::in_microseconds(to - from);
    json& arguments = entry["args"];
    if (subject.verdict != nullptr) {
      arguments[subject.subtask ? "state" : "cancelled"] = subject.verdict;
    }
    if (!subject.error.empty()) arguments["error"] = subject.error;
    if (note != nullptr) arguments[note] = true;
    append(entry);
  }

  void cancellation(const event& subject) {
    json entry = start(subject, "i", "cancel", std::string("cancel: ") + subject.verdict);
    entry["ts"] = detail::in_microseconds(subject.time.time_since_epoch());
    json& arguments = entry["args"];
    arguments["path"] = subject.path;
    arguments["cause"] = subject.verdict;
    arguments["inherited"] = subject.inherited;
    append(entry);
  }

  [[nodiscard]] std::string finish(std::uint64_t dropped) const {
    return R"({"otherData":{"dropped_events":)" + std::to_string(dropped) + R"(},"traceEvents":[)" +
           entries_ + "\n]}\n";
  }

 private:
  json start(const event& subject, const char* phase, const char* category,
             const std::string& name) const {
    json entry;
    entry["name"] = name;
    entry["cat"] = category;
    entry["ph"] = phase;
    entry["pid"] = process_;
    entry["tid"] = subject.thread;
    entry["args"]["scope"] = std::to_string(subject.scope);  // a viewer's numbers have 53 bits
    return entry;
  }

  // One entry at a time: as a single JSON value the trace would take ten times the memory.
  void append(const json& entry) {
    entries_ += entries_.empty() ? "\n" : ",\n";
    entries_ += detail::serialised(entry);
  }

  pid_t process_ = getpid();
  std::string entries_;
};

}  // namespace

class trace_recorder::ring {
 public:
  struct contents {
    std::deque<event> events;  // in order of time
    std::uint64_t dropped = 0;
  };

  explicit ring(std::size_t capacity) : capacity_(capacity) {}

  void add(event latest) {
    const std::lock_guard lock(mutex_);
    latest.time = steady_clock::now();
    kept_.events.push_back(std::move(latest));
    if (kept_.events.size() > capacity_) {
      kept_.events.pop_front();
      ++kept_.dropped;
    }
  }

  contents copy() const {
    const std::lock_guard lock(mutex_);
    return kept_;
  }

  std::uint64_t dropped() const {
    const std::lock_guard lock(mutex_);
    return kept_.dropped;
  }

 private:
  std::size_t capacity_;
  mutable std::mutex mutex_;
  contents kept_;
};

trace_recorder::trace_recorder(std::size_t max_events)
    : events_(std::make_unique<ring>(max_events)) {
  if (max_events == 0) {
    throw std::invalid_argument("taskscope::trace_recorder needs room for at least one event.");
  }
}

trace_recorder::~trace_recorder() = default;

std::string trace_recorder::to_json() const {
  const auto [events, lost] = events_->copy();
  const steady_clock::time_point now = steady_clock::now();
  trace_writer writer;
  std::map<std::pair<std::uint64_t, std::optional<std::size_t>>, const event*> begun;
  for (const event& next : events) {
    if (next.kind == event_kind::cancel) {
      writer.cancellation(next);
    } else if (next.kind == event_kind::begin) {
      begun[{next.scope, next.subtask}] = &next;
    } else if (const auto match = begun.extract({next.scope, next.subtask})) {
      writer.slice(next, match.mapped()->time, next.time, nullptr);
    } else {
      writer.slice(next, events.front().time, next.time, "began_earlier");
    }
  }
  for (const auto& [key, open] : begun) writer.slice(*open, open->time, now, "unfinished");
  return writer.finish(lost);
}

void trace_recorder::save(const std::string& path) const {
  const std::string text = to_json();
  std::ofstream file(path, std::ios::binary);
  if (file << text) file.close();
  if (!file) {
    const int cause = errno;
    throw std::system_error(cause, std::generic_category(),
                            "taskscope: cannot write the trace to \"" + printable(path) + '"');
  }
}

std::uint64_t trace_recorder::dropped() const { return events_->dropped(); }

void trace_recorder::on_open(const scope_view& scope) {
  events_->add(make_event(event_kind::begin, scope));
}

void trace_recorder::on_cancel(const scope_view& scope, cancel_reason reason) {
  event cancel = make_event(event_kind::cancel, scope);
  cancel.verdict = to_string(reason);
  cancel.inherited = scope.cancellation_inherited();
  events_->add(std::move(cancel));
}

void trace_recorder::on_subtask_start(const scope_view& scope, std::size_t index) {
  events_->add(make_event(event_kind::begin, scope, index));
}

void trace_recorder::on_subtask_end(const scope_view& scope, std::size_t index, subtask_state state,
                                    const std::exception_ptr& error) {
  event end = make_event(event_kind::end, scope, index);
  end.verdict = state_name(state);
  if (error) end.error = detail::excerpt(message_of(error));
  events_->add(std::move(end));
}

void trace_recorder::on_close(const scope_view& scope) {
  event end = make_event(event_kind::end, scope);
  if (const auto reason = scope.cancelled()) end.verdict = to_string(*reason);
  events_->add(std::move(end));
}

}  // namespace taskscope
