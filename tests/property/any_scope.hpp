#pragma once

// A scope with any joiner behind one interface, so that the trial is compiled once.

#include <functional>
#include <optional>
#include <taskscope/options.hpp>

#include "scope_record.hpp"

namespace property {

class any_scope {
 public:
  /// Forks it, after its sources, with a random kind of callable, and stores the handle.
  virtual void fork(subtask_record& subtask) = 0;
  /// Joins, and checks the joiner's result.
  virtual void join(std::optional<clock::time_point> until) = 0;
  virtual void cancel() = 0;
  virtual void close() = 0;
  [[nodiscard]] virtual bool is_cancelled() const = 0;

 protected:
  ~any_scope() = default;
};

/// Opens the scope that `plan` describes, for as long as `owner` runs.
void with_scope(scope_record& plan, ts::options settings, dice& random,
                const std::function<void()>& owner);

}  // namespace property
