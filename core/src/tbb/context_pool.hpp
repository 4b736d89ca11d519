#pragma once

// The TBB contexts that users' code runs under.
//
// A task_group or flow graph binds for life to the context in which it is first used, and oneTBB
// follows that pointer at every later cancellation. So these contexts are never freed.
//
// A context with such a child should not be used for a later request either. oneTBB tells that a
// context has had children, but not whether they live on. So the first few thousand of each use are
// retired for good, which covers the static groups that a program sets up as it starts. Later ones
// are rebuilt in place. That is safe for those that nobody cancels. The others stand where oneTBB
// itself would have a context on the stack, which no lasting group may be bound to.

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "os/floating_point.hpp"
#include "os/hints.hpp"
#include "tbb/bridge.hpp"

namespace taskscope::detail {

enum class context_use : std::uint8_t {
  uncancelled,    // no scope cancels it, and no other group's cancellation reaches it
  interruptible,  // cancelled with a task
  bound,          // a child of the caller's context
};

/// One thread's contexts.
class context_pool {
  struct entry {
    void build(context_use use, floating_point_mode wanted);

    std::optional<bridge::context> context;
    floating_point_mode mode;
    entry* next = nullptr;
  };

 public:
  context_pool() { reserve_.build(context_use::uncancelled, floating_point_mode::current()); }

  /// A context that is not cancelled, and whose tasks run in the given floating-point mode.
  class lease {
   public:
    /// @throws std::bad_alloc, but never for an uncancelled context.
    [[gnu::always_inline]] lease(context_pool& pool, context_use use, floating_point_mode mode)
        : pool_(pool), use_(use), entry_(pool.free_list(use)) {
      if (usually(entry_ != nullptr)) {
        pool.free_list(use) = entry_->next;
      } else {
        entry_ = pool.make_entry(use, mode);
      }
      if (rarely(entry_->mode != mode)) entry_->build(use, mode);
    }
    lease(const lease&) = delete;

    [[gnu::always_inline]] ~lease() {
      if (use_ == context_use::bound || rarely(entry_ == &pool_.reserve_) ||
          rarely(bridge::has_children(get())) || rarely(get().is_group_execution_cancelled())) {
        pool_.take_back(*entry_, use_);
      } else {
        entry_->next = std::exchange(pool_.free_list(use_), entry_);
      }
    }

    [[nodiscard]] bridge::context& get() const noexcept { return *entry_->context; }

   private:
    context_pool& pool_;
    context_use use_;
    entry* entry_;
  };

 private:
  entry*& free_list(context_use use) noexcept { return free_[static_cast<std::size_t>(use)]; }
  entry* make_entry(context_use use, floating_point_mode mode);
  void take_back(entry& used, context_use use) noexcept;

  std::array<entry*, 3> free_{};  // apart, so that no uncancelled one is ever cancelled
  entry* retired_ = nullptr;
  entry reserve_;  // shared by all leases while memory is short
};

}  // namespace taskscope::detail
