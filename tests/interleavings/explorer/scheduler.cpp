// Threads as coroutines, which change places only where the search says so.

#include <cxxabi.h>
#include <link.h>
#include <ucontext.h>

#include <cstdio>
#include <cstring>

#include "schedule.hpp"

namespace model {
namespace {

constexpr unsigned most_steps = 4096;
constexpr std::size_t exception_state_size = 2 * sizeof(void*);

struct watched_value {
  const volatile void* address;
  std::size_t size;
  std::uint64_t value;
};

struct coroutine {
  enum class status { ready, spinning, asleep, ended };

  [[nodiscard]] bool can_run() const noexcept {
    if (state != status::spinning) return state == status::ready;
    for (unsigned index = 0; index != watched_count; ++index) {
      const watched_value& seen = watched[index];
      if (std::memcmp(const_cast<const void*>(seen.address), &seen.value, seen.size) != 0) {
        return true;
      }
    }
    return false;
  }

  ucontext_t context;
  thread_view view;
  status state;
  const void* futex;
  void* (*body)(void*);
  void* argument;
  bool watching;
  unsigned watched_count;
  std::array<watched_value, 16> watched;
  std::array<char, 256> thread_locals;
  std::array<char, exception_state_size> exceptions;
};

struct step {
  unsigned thread;
  const void* site;
};

struct scheduler {
  ucontext_t outside;
  std::array<coroutine, most_threads> threads;
  unsigned current;
  std::uint64_t kernel_history;  // the order of futex calls
  unsigned step_count;
  std::array<step, most_steps> steps;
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

void reschedule() noexcept {
  std::array<unsigned, most_threads> able{};
  unsigned count = 0;
  const bool can_stay = me().can_run();
  if (can_stay) able[count++] = all.current;
  for (unsigned index = 0; index != thread_count; ++index) {
    if (index != all.current && all.threads[index].can_run()) able[count++] = index;
  }
  if (count == 0) {
    if (all.threads[0].state != coroutine::status::ended) fail("deadlock: every thread is waiting");
    abandon_run();
  }
  if (count > 1) prune_if_explored(state_hash(can_stay));
  const unsigned next = able[choose(count, can_stay)];
  if (next == all.current) return;
  std::memcpy(me().thread_locals.data(), all.thread_locals, all.thread_locals_size);
  std::memcpy(&me().exceptions, abi::__cxa_get_globals(), exception_state_size);
  resume(next, me().context);
}

void block(coroutine::status why) noexcept {
  me().state = why;
  reschedule();
  me().state = coroutine::status::ready;
}

void enter_kernel(const void* site) noexcept {
  offer_switch(site);
  all.kernel_history = me().view.history = mix(me().view.history, all.kernel_history);
}

void thread_main() {
  me().body(me().argument);
  block(coroutine::status::ended);
}

}  // namespace

void start_thread(void* (*body)(void*), void* argument) noexcept {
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

const void* thread_name() noexcept { return &me(); }

void offer_switch(const void* site) noexcept {
  reschedule();
  if (all.step_count == most_steps) fail("livelock: the program does not end");
  all.steps[all.step_count++] = {all.current, site};
}

void begin_watch() noexcept {
  if (!is_running()) return;
  me().watching = true;
  me().watched_count = 0;
}

void watch(const volatile void* address, std::size_t size, std::uint64_t value) noexcept {
  if (!me().watching) return;
  require(me().watched_count != me().watched.size(), "a busy wait reads too many atomics");
  me().watched[me().watched_count++] = {address, size, value};
}

void await_change() noexcept {
  block(coroutine::status::spinning);
  me().watched_count = 0;
  me().view.retrying = true;
  me().view.history = mix(me().view.history, 1);
}

void end_watch() noexcept {
  if (is_running()) me().watching = me().view.retrying = false;
}

void sleep_while(const std::atomic<std::uint32_t>& word, std::uint32_t expected) noexcept {
  enter_kernel(__builtin_return_address(0));
  const bool sleeps = word.load() == expected;
  me().view.history = mix(me().view.history, sleeps ? 1 : 0);
  me().futex = &word;
  if (sleeps) block(coroutine::status::asleep);
}

void wake(const void* word) noexcept {
  enter_kernel(__builtin_return_address(0));
  for (coroutine& next : all.threads) {
    if (next.state == coroutine::status::asleep && next.futex == word) {
      next.state = coroutine::status::ready;
      return;
    }
  }
}

void fence_all_threads() noexcept {
  offer_switch(__builtin_return_address(0));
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
    const step& next = all.steps[index];
    if (index == 0 || next.thread != all.steps[index - 1].thread) {
      std::printf("\n  thread %u:", next.thread);
    }
    std::printf(" %p", static_cast<const void*>(static_cast<const char*>(next.site) - 1));
  }
  std::printf("\n");
}

}  // namespace model
