#pragma once

// Threads that stand in for blocked ones.
//
// A thread that blocks leaves a vacancy in each tree of scopes that it is working for. A vacancy is
// filled only when there is a subtask to start: at once if one is queued, and otherwise the search
// has asked every station in the tree for attention, so the next fork fills it.

#include "model/scope_node.hpp"

namespace taskscope::detail {

/// Marks this thread as blocked for as long as it lives.
class vacancy {
 public:
  explicit vacancy(thread_state& self) noexcept;
  vacancy(const vacancy&) = delete;
  ~vacancy();

 private:
  thread_state& self_;
};

/// Counts the station's thread as blocked in the station's tree, until the blocking call at this
/// depth ends, or reoccupy().
void vacate(station& post, unsigned depth) noexcept;
void reoccupy(station& post) noexcept;

/// Hands a subtask to a spare thread for each of the tree's vacancies, as far as there are any.
/// Those in and below `nearest` go first. The caller keeps both open, and holds no lock.
void fill_vacancies(scope_node& root, scope_node* nearest = nullptr) noexcept;

}  // namespace taskscope::detail
