// Usage: interleavings PROTOCOL [SEEDED_BUG]
//
// A depth-first search over the schedules of each of the protocol's checks. Each run repeats the
// choices of the one before up to its last open branch, and takes the next way from there. Given a
// seeded bug, the program succeeds only if some check fails.

#include <sys/single_threaded.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <span>
#include <vector>

#include "schedule.hpp"

namespace model {
namespace {

struct branch {
  unsigned taken;
  unsigned count;
};

struct explored_state {
  std::uint64_t hash;
  std::uint32_t pass;  // entries from other passes count as empty
  unsigned deviations;
};

struct search_state {
  const char* bug;
  const check* subject;
  unsigned bound;
  std::array<branch, 8192> path;
  unsigned path_size;
  unsigned position;
  unsigned deviations;
  std::uint32_t pass;
  bool starts_afresh;
  std::size_t state_count;
  std::array<explored_state, 1 << 22> states;
  std::array<std::uintptr_t, 4096> contended;
};

constinit const check* first_check = nullptr;
search_state& search = *lasting<search_state>();

std::uintptr_t& contended_slot(std::uintptr_t address) noexcept {
  for (std::uint64_t index = mix(0, address);; ++index) {
    std::uintptr_t& next = search.contended[index % search.contended.size()];
    if (next == 0 || next == address) return next;
  }
}

bool take_next_branch() noexcept {
  for (; search.path_size != 0; --search.path_size) {
    branch& last = search.path[search.path_size - 1];
    if (++last.taken != last.count) return true;
  }
  return false;
}

void explore(const check& subject, unsigned bound) {
  const std::span<char> static_data(data_start, end);
  const std::vector<char> at_start(static_data.begin(), static_data.end());
  search.subject = &subject;
  search.bound = bound;
  search.contended = {};
  search.starts_afresh = true;
  std::size_t runs = 0;
  do {
    if (std::exchange(search.starts_afresh, false)) {
      ++search.pass;
      search.state_count = search.path_size = 0;
    }
    search.position = search.deviations = 0;
    reset_memory();
    run_once(subject.program);
    std::ranges::copy(at_start, static_data.begin());
    ++runs;
  } while (search.starts_afresh || take_next_branch());
  if (bound != subject.bound) return;
  std::printf("holds: %s (bound %u, %zu runs)\n", subject.promise, subject.bound, runs);
  std::fflush(stdout);
}

}  // namespace

check::check(const char* of_protocol, const char* what, unsigned deviations, void (*body)())
    : protocol(of_protocol),
      promise(what),
      bound(deviations),
      program(body),
      next(std::exchange(first_check, this)) {}

unsigned choose(unsigned count, bool deviate) noexcept {
  if (count == 1 || (deviate && search.deviations == search.bound)) return 0;
  if (search.position == search.path_size) {
    require(search.path_size != search.path.size(), "livelock: the program does not end");
    search.path[search.path_size++] = {0, count};
  }
  const branch& here = search.path[search.position++];
  if (here.count != count) {
    std::printf("The program is not deterministic: %s\n", search.subject->promise);
    std::abort();
  }
  if (deviate && here.taken != 0 && search.bound != check::unbounded) ++search.deviations;
  return here.taken;
}

void prune_if_explored(std::uint64_t state) noexcept {
  if (search.position != search.path_size) return;  // still repeating the run before
  for (std::uint64_t index = state;; ++index) {
    explored_state& next = search.states[index % search.states.size()];
    if (next.pass != search.pass) {
      require(++search.state_count != search.states.size(), "too many states: lower the bound");
    } else if (next.hash != state) {
      continue;
    } else if (next.deviations <= search.deviations) {
      abandon_run();
    }
    next = {state, search.pass, search.deviations};
    return;
  }
}

bool is_contended(std::uintptr_t address) noexcept { return contended_slot(address) != 0; }

void note_contended(std::uintptr_t address) noexcept {
  if (std::exchange(contended_slot(address), address) == 0) search.starts_afresh = true;
}

bool seeded(const char* bug) noexcept {
  return search.bug != nullptr && std::strcmp(search.bug, bug) == 0;
}

void require(bool condition, const char* broken_promise) noexcept {
  if (!condition) fail(broken_promise, __builtin_return_address(0));
}

void fail(const char* problem, const void* site) noexcept {
  std::printf("fails: %s\n  %s (thread %u, at %p)\nThe schedule, as addresses for addr2line -ie:",
              search.subject->promise, problem, thread_index(), site);
  print_schedule();
  std::fflush(stdout);
  std::_Exit(search.bug != nullptr ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace model

int main(int argc, char** argv) {
  using namespace model;
  search.bug = argc > 2 ? argv[2] : nullptr;
  __libc_single_threaded = 0;  // or std::shared_ptr would not use atomics
  std::signal(SIGSEGV, [](int /*signal*/) { fail("segmentation fault"); });

  bool known = false;
  // Low bounds first, so that a failure comes soon and with a simple schedule.
  for (const unsigned bound : {0U, 1U, 2U, 3U, 4U, check::unbounded}) {
    for (const check* next = first_check; next != nullptr && argc > 1; next = next->next) {
      if (std::strcmp(next->protocol, argv[1]) != 0 || next->bound < bound) continue;
      known = true;
      explore(*next, bound);
    }
  }
  if (!known) std::printf("Name a protocol that has checks.\n");
  if (known && search.bug != nullptr) std::printf("No check found the seeded bug.\n");
  return known && search.bug == nullptr ? EXIT_SUCCESS : EXIT_FAILURE;
}
