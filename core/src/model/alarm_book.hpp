#pragma once

#include <set>
#include <utility>

#include "platform/clock.hpp"

namespace taskscope::detail {

struct scope_node;
struct thread_state;

/// The deadlines of one thread's open scopes. The timer knows only when to visit the thread next,
/// and is told only of a deadline before that, so most scopes never touch it.
struct alarm_book {
  using deadline_set = std::set<std::pair<instant, scope_node*>>;

  // Guarded by the thread's lock.
  deadline_set deadlines;
  deadline_set::node_type spare_entry;  // saves an allocation for each scope
  instant next_visit = never;           // the timer will come by then
  bool polled = false;                  // and every millisecond, for scopes that follow a TBB group

  // Guarded by the timer's lock.
  instant due = never;
  thread_state* next_due = nullptr;
};

}  // namespace taskscope::detail
