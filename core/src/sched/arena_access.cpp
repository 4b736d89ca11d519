#include "sched/arena_access.hpp"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <utility>

#include "os/process_wide.hpp"
#include "os/stall_detector.hpp"
#include "os/thread_pool.hpp"
#include "tbb/arenas.hpp"
#include "tree/guest.hpp"

namespace taskscope::detail {
namespace {

// Agents that are still waiting for a slot, though their scopes have closed.
class abandoned_agents {
 public:
  // Those whose arenas have just drained must not be leaving TBB as it is taken down.
  abandoned_agents() noexcept {
    std::atexit([] {
      const abandoned_agents& self = process_wide<abandoned_agents>();
      spin_for(std::chrono::milliseconds(100), [&] { return self.count_.load() == 0; });
    });
  }

  /// Each is a thread, so there is a limit.
  [[nodiscard]] bool try_add() noexcept {
    constexpr unsigned most = 256;
    unsigned seen = count_.load();
    while (seen != most && !count_.compare_exchange_weak(seen, seen + 1)) {
    }
    return seen != most;
  }

  void remove() noexcept { count_.fetch_sub(1); }

 private:
  std::atomic<unsigned> count_{0};
};

}  // namespace

struct arena_access::shared {
  enum class agent_state : std::uint8_t { back, out, abandoned };

  static void run_agent(void* argument) noexcept {
    const auto self = std::move(static_cast<shared*>(argument)->agents_share);
    scope_node* held = nullptr;
    {
      const tbb_visit visit;
      tbb::task_arena& arena =
          self->is_kept.load(std::memory_order_acquire) ? *self->kept : *self->given;
      const thread_state* const agents_thread = try_this_thread();
      static_cast<void>(tbb::task::current_context());  // joining TBB may sleep, so it comes first
      self->entering.emplace();
      self->began_to_enter.store(now(), std::memory_order_release);
      execute_in(arena, [&] { held = self->work_inside(agents_thread); });
    }
    if (self->agent.exchange(agent_state::back) == agent_state::abandoned) {
      self->kept.reset();
      return process_wide<abandoned_agents>().remove();
    }
    self->wake_joiner();
    if (held != nullptr) held->release();  // last, as the program may then finalize
  }

  // Returns the scope if it leaves the agent a hold on it.
  scope_node* work_inside(const thread_state* agents_thread) noexcept {
    if (!is_kept.load(std::memory_order_relaxed)) keep(attach_to_current_arena(std::move(unused)));
    // A full arena may have passed this on to one of its threads, with anything beneath.
    thread_state* const self = try_this_thread();
    const bool is_agent = self == agents_thread;
    if (self == nullptr || (!is_agent && (self == home || is_in_subtask(*self)))) return nullptr;
    scope_node* scope = nullptr;
    {
      const thread_guard guard(*home);
      scope = static_cast<scope_node*>(home->find(scope_id));
      if (scope == nullptr || !scope->try_hold()) return nullptr;
    }
    job(*scope, *self);
    if (is_agent) return scope;
    scope->release();  // now, as the agent may be deep in one of the arena's other tasks
    return nullptr;
  }

  void keep(arena_reference found) noexcept {
    kept = std::move(found);
    is_kept.store(true, std::memory_order_release);
    is_kept.notify_one();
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

  arena_reference unused{};  // made beforehand, as the agent could not report a failure
  arena_reference kept{};    // published by `is_kept`
  std::atomic<bool> is_kept{false};
  std::atomic<agent_state> agent{agent_state::back};
  std::atomic<instant> began_to_enter{never};
  std::optional<stall_detector> entering{};  // published by `began_to_enter`
  std::shared_ptr<shared> agents_share{};    // set for an agent that is about to start
  wake_signal signal{};
};

arena_access::arena_access(tbb::task_arena& arena, agent_job job)
    : shared_(new shared{.given = &arena, .job = job}) {  // NOLINT(modernize-make-shared)
  arena.initialize();
}

arena_access::~arena_access() {
  using enum shared::agent_state;
  const auto is_back = [this] { return shared_->agent.load() == back; };
  // Without a reference, the arena could be freed under the agent.
  if (!is_back()) shared_->is_kept.wait(false, std::memory_order_acquire);
  wait_for_agent();
  if (!is_back()) {
    abandoned_agents& others = process_wide<abandoned_agents>();
    bool is_counted = false;
    spin_until([&] { return is_back() || (is_counted = others.try_add()); });
    auto expected = out;
    if (shared_->agent.compare_exchange_strong(expected, abandoned)) return;  // it ends the rest
    if (is_counted) others.remove();
  }
  shared_->kept.reset();
}

void arena_access::connect(scope_node& scope) {
  shared_->home = scope.thread;
  shared_->scope_id = scope.id;
  if (arena_reference found = find_reference(*shared_->given)) {
    return shared_->keep(std::move(found));
  }
  shared_->unused = std::make_shared<tbb::task_arena>();
  if (is_inside(*shared_->given)) {
    return shared_->keep(attach_to_current_arena(std::move(shared_->unused)));
  }
  send_agent();
  wait_for_agent();
}

tbb::task_arena* arena_access::arena() const noexcept {
  return shared_->is_kept.load(std::memory_order_acquire) ? shared_->kept.get() : nullptr;
}

bool arena_access::is_caller_inside() const noexcept {
  try {
    return arena() != nullptr && is_inside(*arena());
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void arena_access::send_agent() noexcept {
  if (shared_->agent.exchange(shared::agent_state::out) != shared::agent_state::back) return;
  shared_->began_to_enter.store(never, std::memory_order_relaxed);
  shared_->agents_share = shared_;
  if (!start_on_pool(shared::run_agent, shared_.get())) shared::run_agent(shared_.get());
}

wake_signal& arena_access::agent_signal() const noexcept { return shared_->signal; }

// Entering takes a microsecond unless the arena is full. Then the agent sleeps, or runs the arena's
// other tasks.
void arena_access::wait_for_agent() const noexcept {
  constexpr std::chrono::milliseconds time_to_enter{1};
  const shared& state = *shared_;
  spin_until([&] {
    const instant began = state.began_to_enter.load(std::memory_order_acquire);
    return state.agent.load() == shared::agent_state::back ||
           (saturating_add(began, time_to_enter) < now() && state.entering &&
            state.entering->has_stalled());
  });
}

}  // namespace taskscope::detail
