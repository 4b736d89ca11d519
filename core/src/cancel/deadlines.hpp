#pragma once

// Each thread's book of deadlines, and the timer's visits to it. The timer only wakes those who do
// not ask: each start, end and is_cancelled() compares the deadline with the clock.

#include <cassert>

#include "os/alarm.hpp"
#include "tree/cancel_scope.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

// The caller of each of these holds the lock of the book's thread, which the timer never waits for
// while it holds its own.

/// Makes sure that the timer calls `visit(&thread)` by `time`.
inline void book_visit(thread_state& thread, instant time, alarm::handler visit) {
  assert(thread.lock.is_locked());
  if (time >= thread.deadlines.next_visit) return;
  thread.deadlines.visit.set(time, visit, &thread);
  thread.deadlines.next_visit = time;
}

/// Takes the scope's own deadline out of the book, if it is there.
inline void forget_deadline(cancel_scope& scope) noexcept {
  assert(scope.thread->lock.is_locked());
  const instant due = scope.cancellation.own_deadline();
  if (due == never) return;
  deadline_book& book = scope.thread->deadlines;
  if (auto entry = book.entries.extract({due, &scope})) book.spare_entry = std::move(entry);
}

/// Enters a deadline that the scope is about to get. If it throws, nothing has changed.
inline void book_deadline(cancel_scope& scope, instant due, alarm::handler visit) {
  deadline_book& book = scope.thread->deadlines;
  book_visit(*scope.thread, due, visit);
  if (book.spare_entry.empty()) {
    book.entries.emplace(due, &scope);
  } else {
    book.spare_entry.value() = {due, &scope};
    book.entries.insert(std::move(book.spare_entry));
  }
}

/// Removes and returns a scope whose deadline has passed. If there is none, it books the next visit
/// and returns null. For the timer.
inline cancel_scope* take_overdue(thread_state& thread, alarm::handler visit) noexcept {
  deadline_book& book = thread.deadlines;
  const instant first = book.entries.empty() ? never : book.entries.begin()->first;
  if (first > now()) {
    book.next_visit = never;
    book_visit(thread, first, visit);  // the timer is running, so it cannot throw
    return nullptr;
  }
  cancel_scope* const scope = book.entries.begin()->second;
  forget_deadline(*scope);
  return scope;
}

}  // namespace taskscope::detail
