#pragma once

// What the library knows about the code that a thread is running.

#include "platform/tbb_bridge.hpp"

namespace taskscope::detail {

struct frame;
struct guest;
struct lane;
struct scope_node;
class station;

/// One scoped value, on the stack of the with() that bound it.
struct binding {
  const void* key;
  const void* value;
  const binding* outer;
};

/// What a task passes on to the scopes it opens. It seldom changes, so they share it by pointer.
struct lineage {
  const binding* values = nullptr;
  station* outlet = nullptr;     // the nearest station
  scope_node* root = nullptr;    // the outermost scope, which counts the tree's blocked threads
  scope_node* domain = nullptr;  // the outermost scope known to run in the same arena
  guest* heir = nullptr;         // inside inherit(): the lane that ties this thread to the tree
  bool confined = false;         // under options::arena, where spare threads may not help
  bool slotless = false;         // on a thread that holds no slot of the domain's arena
};

inline constexpr lineage no_lineage;

/// Where code runs: on which of the library's frames, and in which TBB task on top of that.
struct place {
  const frame* top = nullptr;
  bridge::context* group = nullptr;  // tbb::task::current_context()
  const void* loop =
      nullptr;  // the dispatch loop that it runs in; null if there is none, or unknown

  friend bool operator==(const place&, const place&) = default;
};

/// A stretch of a thread's stack that runs a subtask, a hook, or the body of with(), within(),
/// shielded() or inherit(). The thread's own code has the root frame. A TBB task that runs on top
/// of a frame is in a deeper dispatch loop; where loops cannot be seen, each frame is given a
/// context that no unrelated task has.
struct frame {
  bridge::context* group = nullptr;
  const lineage* inherited = &no_lineage;
  lane* canceller = nullptr;        // whose cancellation is this task's; null if shielded
  bridge::context* host = nullptr;  // the plain TBB group that it follows as well
  scope_node* enclosing = nullptr;  // the parent of the scopes that it opens
  const void* loop = nullptr;       // the dispatch loop that it runs in, if known
  place caller{};                   // set if it still owns the scopes of the code that called it
  bool local = false;  // its scopes can share `inherited->outlet`; no other task has `group`
  bool hook = false;   // it runs for a hook of `enclosing`
};

/// Whether the code at `where` is the top frame's own, and not behind task_arena::execute().
inline bool is_direct(place where) noexcept {
  return where.group == where.top->group && where.loop == where.top->loop;
}

/// The task that owns the scopes opened at `where`.
inline place owner_at(place where) noexcept {
  while (is_direct(where) && where.top->caller.top != nullptr) {
    where = where.top->caller;
  }
  return where;
}

}  // namespace taskscope::detail
