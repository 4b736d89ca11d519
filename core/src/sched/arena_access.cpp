#include "sched/arena_access.hpp"

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <utility>

#include "os/system.hpp"
#include "os/thread_pool.hpp"
#include "tbb/arenas.hpp"
#include "tree/guest.hpp"

namespace taskscope::detail {

struct arena_access::shared {
  static void run_agent(void* argument) noexcept {
    const auto self = std::move(static_cast<shared*>(argument)->agents_share);
    scope_node* held = nullptr;
    {
      const tbb_visit visit;
      tbb::task_arena& arena =
          self->is_kept.load(std::memory_order_acquire) ? *self->kept : *self->given;
      const thread_state* const agent = try_this_thread();
      static_cast<void>(tbb::task::current_context());  // joining TBB may sleep, so it comes first
      self->agent_number.store(os::thread_number(), std::memory_order_relaxed);
      self->began_to_enter.store(now(), std::memory_order_release);
      bridge::execute_in(arena, [&] { held = self->work_inside(agent); });
    }
    self->agent_is_out.store(false, std::memory_order_release);
    self->wake_joiner();
    if (held != nullptr) held->release();  // last, as the program may then finalize
  }

  // Returns the scope if it has taken a hold on it.
  scope_node* work_inside(const thread_state* agent) noexcept {
    keep_current_arena();
    // A full arena may have passed this on to one of its threads, with anything beneath.
    thread_state* const self = try_this_thread();
    if (self == nullptr || (self != agent && (self == home || is_in_subtask(*self))))
      return nullptr;
    scope_node* scope = nullptr;
    {
      const thread_guard guard(*home);
      scope = static_cast<scope_node*>(home->find(scope_id));
      if (scope == nullptr || !scope->try_hold()) return nullptr;
    }
    job(*scope, *self);
    return scope;
  }

  void keep_current_arena() noexcept {
    const std::lock_guard lock(keeping);
    if (is_kept.load(std::memory_order_relaxed)) return;
    kept.emplace(tbb::attach{});
    is_kept.store(true, std::memory_order_release);
  }

  void wake_joiner() const noexcept {
    const thread_guard guard(*home);
    if (tree_link* const scope = home->find(scope_id)) {
      static_cast<scope_node*>(scope)->signal.raise();
    }
  }

  tbb::task_arena* given;
  agent_job job;
  thread_state* home = nullptr;
  std::uint64_t scope_id = 0;

  std::optional<tbb::task_arena> kept{};  // published by `is_kept`
  std::atomic<bool> is_kept{false};
  std::mutex keeping{};
  std::atomic<bool> agent_is_out{false};
  std::atomic<instant> began_to_enter{never};
  std::atomic<int> agent_number{0};
  std::shared_ptr<shared> agents_share{};  // set for an agent that is about to start
  wake_signal signal{};
};

arena_access::arena_access(tbb::task_arena& arena, agent_job job)
    : shared_(new shared{.given = &arena, .job = job}) {  // NOLINT(modernize-make-shared)
  arena.initialize();
}

arena_access::~arena_access() {
  wait_for_agent();
  // An agent that is still out takes the reference with it.
  if (!shared_->agent_is_out.load(std::memory_order_acquire)) shared_->kept.reset();
}

void arena_access::connect(scope_node& scope) {
  shared_->home = scope.thread;
  shared_->scope_id = scope.id;
  tbb::task_arena& given = *shared_->given;
  const auto keep = [state = shared_] { state->keep_current_arena(); };
  // Tasks in its queue keep an arena alive, but only if it would get a worker for them.
  if (is_inside(given) || (given.max_concurrency() > 1 && bridge::excludes_workers(given))) {
    return bridge::execute_in(given, [&] { keep(); });
  }
  send_agent();
  wait_for_agent();
  // The agent's own task is not enough: it has no reference between taking that and running it.
  if (arena() == nullptr) given.enqueue(keep);
}

tbb::task_arena* arena_access::arena() const noexcept {
  return shared_->is_kept.load(std::memory_order_acquire) ? &*shared_->kept : nullptr;
}

bool arena_access::is_caller_inside() const noexcept {
  try {
    return arena() != nullptr && is_inside(*arena());
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void arena_access::send_agent() noexcept {
  if (shared_->agent_is_out.exchange(true, std::memory_order_acquire)) return;
  shared_->began_to_enter.store(never, std::memory_order_relaxed);
  shared_->agents_share = shared_;
  if (!start_on_pool(shared::run_agent, shared_.get())) shared::run_agent(shared_.get());
}

wake_signal& arena_access::agent_signal() const noexcept { return shared_->signal; }

// Entering takes a microsecond unless the arena is full. Then the agent falls asleep inside
// execute(), which has done with the user's object by then.
void arena_access::wait_for_agent() const noexcept {
  constexpr std::chrono::milliseconds time_to_enter{1};
  const shared& state = *shared_;
  spin_until([&] {
    return !state.agent_is_out.load(std::memory_order_acquire) ||
           (saturating_add(state.began_to_enter.load(std::memory_order_acquire), time_to_enter) <
                now() &&
            !os::is_runnable(state.agent_number.load(std::memory_order_relaxed)));
  });
}

}  // namespace taskscope::detail
