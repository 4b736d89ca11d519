#include "tree/thread_state.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "os/system.hpp"

namespace taskscope::detail {

[[gnu::tls_model("initial-exec")]] thread_local constinit thread_state* current_thread = nullptr;

namespace {

// Nothing here has a destructor, so scopes work in static initialisers and destructors.
struct registry {
  spin_lock lock;
  std::atomic<thread_state*> known{nullptr};
  thread_state* unused = nullptr;
  std::uint64_t count = 0;
};

constinit registry threads;

// Leaves room below the bits of a tag_kind for 32,768 threads alive at once, each opening 2^46
// scopes.
constexpr int thread_number_shift = 46;

void on_thread_exit(void* value) noexcept {
  auto* state = static_cast<thread_state*>(value);
  if (state->free_nodes_at_exit != nullptr) state->free_nodes_at_exit(*state);
  // Mapping a page would be most of the cost of the next short-lived thread.
  state->heap.trim(std::size_t{16} << 10);
  state->lock.unbias();
  current_thread = nullptr;
  // A scope that was never destroyed still points here, so such a state is not used again.
  if (state->top == &state->bottom) return_thread_state{}(state);
}

// Even with no scope open, the timer may be visiting a thread when the process forks, and a spare
// thread may be returning its state. In the child nobody would let go of those locks.
void free_locks() noexcept {
  std::construct_at(&threads.lock);
  threads.unused = nullptr;  // the list may be half changed
  for (thread_state* next = first_known_thread(); next != nullptr; next = next->next_known) {
    std::construct_at(&next->lock);
    next->deadlines.next_visit = never;  // the timer is gone too
  }
}

// Copies that never meet in one task work, so this is no reason to throw.
void warn_of_another_copy() noexcept {
  if (!os::is_another_copy_in_use()) return;
  std::fputs(
      "taskscope: this process uses two copies of the library, which do not see each other's "
      "cancellation, deadlines or scoped values. Build it with BUILD_SHARED_LIBS=ON, and link "
      "every module to that one.\n",
      stderr);
}

const os::thread_exit_hook& exit_hook() {
  static const os::thread_exit_hook hook(on_thread_exit);
  [[maybe_unused]] static const bool is_set_up =
      (os::after_fork(free_locks), warn_of_another_copy(), true);
  return hook;
}

// The Itanium C++ ABI lays the per-thread exception state out like this.
const unsigned* uncaught_exception_count() noexcept {
#ifdef __GLIBCXX__
  struct exception_globals {
    void* caught;
    unsigned uncaught;
  };
  return &reinterpret_cast<const exception_globals*>(abi::__cxa_get_globals())->uncaught;
#else
  return nullptr;
#endif
}

}  // namespace

tree_link* thread_state::find(std::uint64_t id) noexcept {
  assert(lock.is_locked());
  // Most searches are for the newest link, for the oldest, or for one near the last that was found.
  if (id >= top->id) return id == top->id ? top : nullptr;
  if (id <= bottom.above->id) return id == bottom.above->id ? bottom.above : nullptr;
  while (finger->id > id) finger = finger->below;
  // From the top as well: a thief asks in turn for old links and new ones, and the finger alone
  // would cross the whole list each time.
  tree_link* upper = top;
  for (; finger->id < id && upper->id > id; upper = upper->below) finger = finger->above;
  if (finger->id == id) return finger;
  return upper->id == id ? upper : nullptr;
}

void return_thread_state::operator()(thread_state* state) const noexcept {
  const std::lock_guard guard(threads.lock);
  state->next_unused = std::exchange(threads.unused, state);
}

thread_state_lease lease_thread_state() {
  exit_hook();
  {
    const std::lock_guard guard(threads.lock);
    if (threads.unused != nullptr) {
      return thread_state_lease(std::exchange(threads.unused, threads.unused->next_unused));
    }
  }
  thread_state_lease made(new thread_state);
  const std::lock_guard guard(threads.lock);
  made->last_id = threads.count++ << thread_number_shift;
  made->next_known = threads.known.load(std::memory_order_relaxed);
  // Release: first_known_thread() (acquire) sees the state fully built.
  threads.known.store(made.get(), std::memory_order_release);
  return made;
}

thread_state& adopt(thread_state_lease lease) noexcept {
  if (current_thread != nullptr) return *current_thread;
  thread_state& state = *lease.release();
  // The margin is for the subtask's own frames, and for throwing the nesting_error.
  constexpr std::size_t kib = 1024;
  const os::stack_bounds stack = os::this_stack();
  state.stack_low = stack.low;
  state.stack_margin = std::min(std::clamp(stack.size / 8, 32 * kib, 256 * kib), stack.size / 2);
  state.has_private_arena = false;
  state.uncaught = uncaught_exception_count();
  exit_hook().set(&state);
  current_thread = &state;
  return state;
}

[[gnu::cold, gnu::noinline]] thread_state& make_this_thread() {
  return adopt(lease_thread_state());
}

thread_state* try_this_thread() noexcept {
  try {
    return &this_thread();
  } catch (const std::exception&) {
    return nullptr;
  }
}

thread_state* first_known_thread() noexcept {
  return threads.known.load(std::memory_order_acquire);
}

void fence_for_all_threads() noexcept {
  const biased_lock::shared_fence fence;
  thread_state* const first = first_known_thread();
  for (thread_state* next = first; next != nullptr; next = next->next_known) fence.ask(next->lock);
  os::fence_other_threads();
  for (thread_state* next = first; next != nullptr; next = next->next_known) {
    fence.confirm(next->lock);
  }
}

}  // namespace taskscope::detail
