#pragma once

// What the library knows about the code that a thread is running.

#include <atomic>
#include <cstdint>

#include "os/floating_point.hpp"
#include "tbb/bridge.hpp"

namespace taskscope::detail {

struct cancel_scope;
struct cancel_source;
struct frame;
struct guest;
struct request_share;
class spare_demand;
class steal_point;

/// One scoped value, on the stack of the with() that bound it.
struct binding {
  const void* key;
  const void* value;
  const binding* outer;
};

/// What a task passes on to the scopes it opens. It seldom changes, so they share it by pointer.
struct lineage {
  const binding* values = nullptr;
  steal_point* offers = nullptr;       // the nearest steal point
  const cancel_scope* root = nullptr;  // the outermost scope of the tree
  spare_demand* spares = nullptr;      // the tree's
  request_share* request = nullptr;    // set if a service's threads are to help with the scopes
  // Equal only for scopes that are known to run in the same arena: the address of options::arena,
  // or else of the outermost such scope.
  const void* domain = nullptr;
  floating_point_mode mode{};  // that subtasks run in
  int width = 0;               // of the arena
  bool confined = false;       // under options::arena, where spare threads may not help
};

inline constexpr lineage no_lineage;

/// Where code runs: on which of the library's frames, and in which TBB group on top of that.
struct place {
  const frame* top = nullptr;
  bridge::context* group = nullptr;  // tbb::task::current_context()

  friend bool operator==(const place&, const place&) = default;
};

/// Tells the wrappers of inherit() whether their frame is still running. It is never freed.
struct frame_life {
  std::atomic<std::uint64_t> ended{0};  // how many of the frames that used it have
  frame_life* next_free = nullptr;
};

/// A stretch of a thread's stack that runs a subtask, a hook, or the function of a call such as
/// with() or within(). The thread's own code has the root frame. No TBB task belongs to a frame's
/// context, which is how the frame's own code is told from tasks that run while it waits in TBB.
struct frame {
  bridge::context* group = nullptr;
  const lineage* inherited = &no_lineage;
  cancel_source* canceller = nullptr;  // null if no scope can cancel it
  bridge::context* host = nullptr;     // a plain TBB group that cancels it as well
  cancel_scope* enclosing = nullptr;   // the parent of the scopes that it opens
  guest* anchor = nullptr;  // must be attached before it adds to the tree; null if none is needed
  place caller{};           // set if it still owns the scopes of the code that called it
  mutable frame_life* life = nullptr;  // set once inherit() has been called in it
  bool uncancelled = false;            // `group` is a context that nobody cancels
  bool in_domain = false;              // it runs in the arena of `inherited->domain`
  bool shares_offers = false;          // its scopes are offered at `inherited->offers`
  bool is_nested = false;              // it runs a subtask of a scope that shares a steal point
  bool hook = false;                   // it runs for a hook of `enclosing`
};

/// Whether the code at `where` is the top frame's own, and not behind task_arena::execute().
inline bool is_direct(place where) noexcept { return where.group == where.top->group; }

/// The frame that code at `where` acts for. Null in a plain TBB task. There is no context behind
/// the execute() of another arena, where the code is still the frame's own.
inline const frame* acting_frame(place where) noexcept {
  return is_direct(where) || where.group == nullptr ? where.top : nullptr;
}

/// The task that owns the scopes opened at `where`.
inline place owner_at(place where) noexcept {
  while (is_direct(where) && where.top->caller.top != nullptr) where = where.top->caller;
  return where;
}

/// A frame for a call made at `where`, which changes nothing yet.
[[gnu::always_inline]] inline frame surroundings(place where) noexcept {
  const frame* const acting = acting_frame(where);
  if (acting == nullptr) return {.group = where.group, .host = where.group, .caller = where};
  const bool direct = is_direct(where);
  return {.group = where.group,
          .inherited = acting->inherited,
          .canceller = acting->canceller,
          .host = acting->host,
          .enclosing = acting->enclosing,
          .anchor = acting->anchor,
          .caller = where,
          .uncancelled = direct && acting->uncancelled,
          .in_domain = direct && acting->in_domain,
          .shares_offers = direct && acting->shares_offers,
          .hook = acting->hook};
}

}  // namespace taskscope::detail
