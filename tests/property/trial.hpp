#pragma once

// A random program, made as it runs: tasks do random things, of which one is to open a scope.

#include <oneapi/tbb/task_arena.h>

#include <chrono>
#include <cstddef>
#include <mutex>
#include <span>
#include <taskscope/scoped_value.hpp>

#include "dice.hpp"
#include "ledger.hpp"
#include "lever.hpp"

namespace property {

namespace ts = taskscope;
using clock = std::chrono::steady_clock;

/// What one tree may use. Most leave out the slow features, so that the rest are tried more often.
struct tree {
  ledger& book;
  remote_hand& hand;
  std::span<tbb::task_arena> arenas;  // none, or two of different widths
  bool fails;
  bool cancels;
  bool waits;
  bool uses_threads;
  bool uses_algorithms;
  bool uses_locks;
  bool yields;
};

inline const ts::scoped_value<std::size_t> label;

/// What a task knows of the code around it, and so what it may expect of the library.
struct surroundings {
  const tree* rules = nullptr;
  std::size_t budget = 0;          // about how many more tasks it may start
  const lever* nearest = nullptr;  // the innermost place whose cancellation may get here
  lever* in_reach = nullptr;       // the innermost whose lever is sure to
  clock::time_point deadline = clock::time_point::max();  // the task's own is no later
  std::size_t label = 0;                                  // 0 if unbound
  bool doomed = false;     // a cancellation is sure to come, provided that waits are blocking()
  bool has_token = false;  // this_task::stop_token() follows the cancellation
  std::size_t arenas_entered = 0;  // by options, in turn: the first, the second, the first again
  std::mutex* siblings_lock = nullptr;  // for a subtask's own code
  bool under_lock = false;    // an ancestor holds such a lock, which others may be waiting for
  bool in_algorithm = false;  // with no subtask or shield since

  /// The surroundings below a new place of cancellation.
  [[nodiscard]] surroundings below(lever& place, bool can_be_pulled) const {
    surroundings inner = *this;
    place.outer = nearest;
    place.next_in_reach = in_reach;
    inner.nearest = &place;
    inner.siblings_lock = nullptr;
    if (can_be_pulled) inner.in_reach = &place;
    return inner;
  }

  /// The surroundings of one of `count` tasks.
  [[nodiscard]] surroundings shared_by(std::size_t count) const {
    surroundings each = *this;
    each.budget = budget > count ? (budget - count) / count : 0;
    return each;
  }

  [[nodiscard]] bool may_be_cancelled() const {
    return nearest != nullptr && nearest->is_excused();
  }
};

/// Does random things as a task. Returns false if a TBB algorithm in it was cut short.
bool try_task(const surroundings& around, dice& random);

/// Opens a random scope, and checks how it ends. Throws what join() does, or absorbs it.
void try_scope(const surroundings& around, dice& random);

/// Calls a random one-line form, and checks its result.
void try_form(const surroundings& around, dice& random);

/// Runs several random tasks as the requests of a new service, and checks how each ends.
void try_requests(const tree& rules, dice& random);

/// Has more subtasks wait for each other than there are threads.
void try_meeting(dice& random);

/// Does random things while it holds the lock of its siblings, or has a stop callback that takes
/// it.
bool try_with_lock(const surroundings& around, dice& random);

/// Adds numbers with a TBB algorithm, and returns whether it got them all.
bool sum_in_parallel();

/// Waits for a cancellation that is sure to come, and throws cancelled_error.
[[noreturn]] void sleep_until_cancelled();

}  // namespace property
