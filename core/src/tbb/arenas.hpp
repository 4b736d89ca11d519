#pragma once

// Threads and arenas, through oneTBB's documented API.

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_scheduler_observer.h>

#include <map>
#include <memory>
#include <taskscope/detail/function_ref.hpp>

namespace taskscope::detail {

/// observe(true), without a false report from LeakSanitizer.
void start_observing(tbb::task_scheduler_observer& observer);

/// Whether this thread has used TBB, which makes tbb::finalize fail while it lives.
[[nodiscard]] bool is_member_of_tbb() noexcept;

/// Undoes that. The thread must not be in a task or an arena.
void leave_tbb() noexcept;

/// For a thread that may touch TBB on some scope's behalf: it is left no more of a member than it
/// was.
class tbb_visit {
 public:
  tbb_visit() = default;
  tbb_visit(const tbb_visit&) = delete;
  ~tbb_visit() {
    if (!was_member_) leave_tbb();
  }

 private:
  const bool was_member_ = is_member_of_tbb();
};

/// Whether a worker may come to the arena; null is this thread's. A task that is queued where none
/// may can stay for ever, and then tbb::finalize never returns.
[[nodiscard]] bool admits_workers(const tbb::task_arena* arena = nullptr) noexcept;

/// Tells whether the thread that made it has been at work in an arena since observe(true). oneTBB
/// tells an observer of that thread at once if it is in the arena as it makes the call, and
/// otherwise before the next task that it steals there.
class entry_detector final : public tbb::task_scheduler_observer {
 public:
  explicit entry_detector(tbb::task_arena& arena);
  ~entry_detector() override;

  [[nodiscard]] bool has_seen_this_thread() const noexcept { return seen_; }

 private:
  void on_scheduler_entry(bool is_worker) override;

  entry_detector* outer_;  // in its thread's list, so that other threads need not look into it
  bool seen_ = false;
};

/// Tells whether this thread has stolen a TBB task in its arena since this was made.
class steal_detector {
 public:
  steal_detector();
  [[nodiscard]] bool has_stolen() const noexcept { return detector_.has_seen_this_thread(); }

 private:
  tbb::task_arena arena_{tbb::attach{}};
  entry_detector detector_{arena_};
};

/// Whether this thread is in `arena`.
[[nodiscard]] bool is_inside(tbb::task_arena& arena);

/// task_arena::execute(), which may call `body` on another thread. `body` must not throw.
void execute_in(tbb::task_arena& arena, function_ref body) noexcept;

/// Keeps an arena alive.
using arena_reference = std::shared_ptr<tbb::task_arena>;

/// Makes `unused`, which has not been initialised, a reference to the caller's arena.
[[nodiscard]] arena_reference attach_to_current_arena(arena_reference unused) noexcept;

/// One of those that is still in use for the same arena, or null.
[[nodiscard]] arena_reference find_reference(const tbb::task_arena& arena) noexcept;

/// Where a spare thread runs subtasks. It cannot be given a slot in their own arena, so it gets
/// another of the same width. That one takes no workers while those are far behind.
class private_arenas {
 public:
  explicit private_arenas(bool wants_workers = true) noexcept : wants_workers_(wants_workers) {}

  void execute(int width, function_ref body) noexcept;

  /// Runs the TBB tasks that were spawned in them and left, since nobody else might.
  void close() noexcept;

 private:
  bool wants_workers_;
  std::map<int, tbb::task_arena> by_width_;
};

}  // namespace taskscope::detail
