#pragma once

// Tells whether a task has been taken by its thread's outermost TBB loop, with no other task
// beneath.
//
// oneTBB has no call for that. But each loop on top of another takes stack: as much again as lies
// between the call of a TBB wait and the task that it runs, which can be measured.

#include <oneapi/tbb/task_scheduler_observer.h>

#include <cstdint>

namespace taskscope::detail {

class outermost_loop final : tbb::task_scheduler_observer {
 public:
  /// For the loops in `arena`, which no thread has entered yet.
  explicit outermost_loop(tbb::task_arena& arena);
  ~outermost_loop() override { observe(false); }

  /// For a thread other than a worker, just before it waits in the arena with nothing beneath, and
  /// afterwards.
  static void begin() noexcept;
  static void end() noexcept;

  /// For a task in the arena, before it has made other calls.
  [[nodiscard]] bool is_here() const noexcept;

 private:
  void on_scheduler_entry(bool is_worker) override;
  void on_scheduler_exit(bool is_worker) override;

  std::uintptr_t most_depth_;
};

}  // namespace taskscope::detail
