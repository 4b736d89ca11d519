// Threads as coroutines, which change places only where the search says so.

#include <cxxabi.h>
#include <link.h>
#include <ucontext.h>

#include <cstdio>
#include <cstring>
#include <span>

#include "schedule.hpp"
#include "search.hpp"

namespace model {
namespace {

constexpr std::size_t exception_state_size = 2 * sizeof(void*);

struct watched_value {
  const volatile void* address;
  std::size_t size;
  std::uint64_t value;
};

struct coroutine {
  [[nodiscard]] bool would_spin_again() const noexcept {
    return state == status::spinning &&
           std::any_of(watched.begin(), watched.begin() + watched_count, [](const auto& seen) {
             return peek(seen.address, seen.size) != seen.value;
           });
  }

  [[nodiscard]] bool can_run() const noexcept {
    return state == status::ready || (!is_reduced() && would_spin_again());
  }

  ucontext_t context;
  thread_view view;
  status state;
  const void* futex;
  void* (*body)(void*);
  void* argument;
  bool watching;
  bool round_is_outdated;  // it began before a rest, so no later write races with it
  unsigned watched_count;
  std::array<watched_value, 16> watched;
  std::array<char, 256> thread_locals;
  std::array<char, exception_state_size> exceptions;
};

struct logged_step {
  unsigned thread;
  const void* site;
};

struct scheduler {
  ucontext_t outside;
  std::array<coroutine, most_threads> threads;
  unsigned current;
  std::uint64_t kernel_history;  // the order of futex calls
  unsigned step_count;
  std::array<logged_step, most_steps> steps;
  void* thread_locals;  // the executable's block
  std::size_t thread_locals_size;
};

// 0 outside a run. Shared libraries lock and allocate before anything here is initialised.
constinit unsigned thread_count = 0;

scheduler& all = *[] {
  auto* made = lasting<scheduler>();
  dl_iterate_phdr(
      [](dl_phdr_info* executable, std::size_t /*size*/, void* target) {
        auto& found = *static_cast<scheduler*>(target);
        found.thread_locals = executable->dlpi_tls_data;
        for (int index = 0; index != executable->dlpi_phnum; ++index) {
          const auto& segment = executable->dlpi_phdr[index];
          if (segment.p_type == PT_TLS) found.thread_locals_size = segment.p_memsz;
        }
        return 1;
      },
      made);
  if (made->thread_locals_size > sizeof coroutine::thread_locals) std::abort();
  return made;
}();

coroutine& me() noexcept { return all.threads[all.current]; }

std::span<coroutine> started() noexcept { return {all.threads.data(), thread_count}; }

void resume(unsigned thread, ucontext_t& from) noexcept {
  all.current = thread;
  std::memcpy(all.thread_locals, me().thread_locals.data(), all.thread_locals_size);
  std::memcpy(static_cast<void*>(abi::__cxa_get_globals()), &me().exceptions, exception_state_size);
  swapcontext(&from, &me().context);
}

std::uint64_t state_hash(bool can_stay) noexcept {
  std::uint64_t hash = can_stay ? all.current : most_threads;
  for (unsigned index = 0; index != thread_count; ++index) {
    const coroutine& next = all.threads[index];
    hash = mix(mix(hash, next.view.history), static_cast<std::uint64_t>(next.state));
  }
  return hash;
}

// No thread can run. Returns only if one was waiting for that.
void handle_standstill() noexcept {
  const std::span threads = started();
  for (const coroutine& next : threads) {
    // Only the reduction holds this thread back. It goes on in other runs.
    if (next.state == status::postponed || next.would_spin_again()) abandon_run();
  }
  const auto resting = std::ranges::find(threads, status::resting, &coroutine::state);
  if (resting == threads.end()) finish_run(threads[0].state != status::ended);
  resting->state = status::ready;
  if (!is_reduced()) return;
  reduction::note_rest();
  for (coroutine& next : threads) {
    if (next.state != status::spinning) continue;
    next.state = status::ready;
    next.round_is_outdated = true;
  }
}

void reschedule() noexcept {
  if (std::ranges::none_of(started(), &coroutine::can_run)) handle_standstill();
  std::array<unsigned, most_threads> able{};
  unsigned count = 0;
  const bool can_stay = me().can_run();
  if (can_stay) able[count++] = all.current;
  for (unsigned index = 0; index != thread_count; ++index) {
    if (index != all.current && all.threads[index].can_run()) able[count++] = index;
  }
  if (is_reduced()) count = 1;
  if (count > 1) prune_if_explored(state_hash(can_stay));
  const unsigned next = able[choose(count, can_stay)];
  if (next == all.current) return;
  std::memcpy(me().thread_locals.data(), all.thread_locals, all.thread_locals_size);
  std::memcpy(&me().exceptions, abi::__cxa_get_globals(), exception_state_size);
  resume(next, me().context);
}

void enter_kernel(const step& call, const void* site) noexcept {
  take_turn(call, site);
  all.kernel_history = me().view.history = mix(me().view.history, all.kernel_history);
}

// Plain code belongs to the step before it. This gives it one, for a fence to be ordered with.
void set_off() noexcept {
  if (is_reduced())
    take_turn({.address = &me(), .what = effect::read}, __builtin_return_address(0));
}

void thread_main() {
  set_off();
  me().body(me().argument);
  block(status::ended);
}

}  // namespace

void start_thread(void* (*body)(void*), void* argument) noexcept {
  // Threads are numbered in the order of their starts.
  if (is_concurrent())
    take_turn({.address = &thread_count, .what = effect::write}, __builtin_return_address(0));
  require(thread_count != most_threads, "the program starts too many threads for the explorer");
  const unsigned index = thread_count++;
  coroutine& added = all.threads[index];
  added = {};  // the executable's thread_local variables all start as zero
  added.body = body;
  added.argument = argument;
  added.view.history = mix(me().view.history, index);
  added.view.clock = me().view.clock;
  ++added.view.clock.time[index];
  ++me().view.clock.time[all.current];
  reduction::note_release(index);
  getcontext(&added.context);
  added.context.uc_stack = {.ss_sp = stack_of(index), .ss_flags = 0, .ss_size = stack_size};
  makecontext(&added.context, thread_main, 0);
}

void run_once(void (*program)()) {
  all.current = all.step_count = 0;
  all.kernel_history = 0;
  start_thread(
      [](void* body) -> void* {
        (*static_cast<void (**)()>(body))();
        return nullptr;
      },
      &program);
  resume(0, all.outside);
  thread_count = 0;
}

void abandon_run() noexcept {
  setcontext(&all.outside);
  std::abort();
}

bool is_running() noexcept { return thread_count != 0; }

bool is_concurrent() noexcept { return thread_count > 1; }

thread_view& current_view() noexcept { return me().view; }

unsigned thread_index() noexcept { return all.current; }

unsigned take_turn(const step& next, const void* site) noexcept {
  if (all.step_count + most_threads >= most_steps) fail("livelock: the program does not end");
  unsigned fresh_values = any_age;
  if (is_reduced()) {
    fresh_values = reduction::await_turn(next);
  } else if (next.size == 0 || is_contended(reinterpret_cast<std::uintptr_t>(next.address))) {
    reschedule();
  }
  all.steps[all.step_count++] = {all.current, site};
  me().view.read_old_value = false;
  return fresh_values;
}

void block(status why) noexcept {
  me().state = why;
  reschedule();
  me().state = status::ready;
}

void unblock(unsigned thread) noexcept { all.threads[thread].state = status::ready; }

void expect(const volatile void* word, std::uint64_t value) noexcept {
  if (!is_concurrent() || !is_reduced()) return;
  me().view.awaited_word = word;
  me().view.awaited_value = value;
}

void await_rest() noexcept {
  block(status::resting);
  me().view.history = mix(me().view.history, 2);
  set_off();
}

void begin_watch() noexcept {
  if (!is_running()) return;
  me().watching = true;
  me().view.read_old_value = me().view.changed_a_value = false;
  me().watched_count = 0;
}

void watch(const volatile void* address, std::size_t size, std::uint64_t value) noexcept {
  if (!me().watching) return;
  require(me().watched_count != me().watched.size(), "a busy wait reads too many atomics");
  me().watched[me().watched_count++] = {address, size, value};
}

void await_change() noexcept {
  require(!me().view.changed_a_value, "a round of a busy wait failed, yet changed a value");
  // The run in which that load returns the latest value does all that this one could.
  if (is_reduced() && me().view.read_old_value) abandon_run();
  if (!me().round_is_outdated) {
    if (me().watched_count != 0) reduction::note_failed_round();
    block(status::spinning);
  }
  me().round_is_outdated = false;
  me().watched_count = 0;
  me().view.retrying = !is_reduced();
  me().view.history = mix(me().view.history, 1);
}

void end_watch() noexcept {
  if (is_running()) me().watching = me().round_is_outdated = me().view.retrying = false;
}

void sleep_while(const std::atomic<std::uint32_t>& word, std::uint32_t expected) noexcept {
  note_contended(reinterpret_cast<std::uintptr_t>(&word));
  enter_kernel({.address = &word, .what = effect::sleep}, __builtin_return_address(0));
  const bool sleeps = word.load() == expected;
  me().view.history = mix(me().view.history, sleeps ? 1 : 0);
  me().futex = &word;
  if (!sleeps) return;
  block(status::asleep);
  set_off();
}

void wake(const void* word) noexcept {
  enter_kernel({.address = word, .what = effect::wake}, __builtin_return_address(0));
  for (unsigned index = 0; index != thread_count; ++index) {
    if (all.threads[index].state == status::asleep && all.threads[index].futex == word) {
      reduction::note_release(index);
      unblock(index);
      return;
    }
  }
}

void fence_all_threads() noexcept {
  take_turn({.what = effect::fence}, __builtin_return_address(0));
  const thread_view caller = me().view;
  for (unsigned index = 0; index != thread_count; ++index) {
    thread_view& other = all.threads[index].view;
    me().view.clock.join(other.clock);
    me().view.history = mix(me().view.history, other.history);
    other.clock.join(caller.clock);
    other.history = mix(other.history, caller.history);
    ++other.clock.time[index];
  }
}

void print_schedule() noexcept {
  for (unsigned index = 0; index != all.step_count; ++index) {
    const logged_step& next = all.steps[index];
    if (index == 0 || next.thread != all.steps[index - 1].thread) {
      std::printf("\n  thread %u:", next.thread);
    }
    std::printf(" %p", static_cast<const void*>(static_cast<const char*>(next.site) - 1));
  }
  std::printf("\n");
}

}  // namespace model
