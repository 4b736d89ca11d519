#include "search.hpp"

#include <cstring>
#include <numeric>
#include <span>
#include <vector>

#include "reduction.hpp"
#include "schedule.hpp"

namespace model {
namespace {

struct branch {
  unsigned taken;
  unsigned count;
  bool fails;
};

struct explored_state {
  std::uint64_t hash;
  std::uint32_t pass;  // entries from other passes count as empty
  unsigned deviations;
};

struct search_state {
  search_plan plan;
  search_result* result;
  std::array<std::uint64_t, most_threads> notes;
  std::optional<std::uint64_t> outcome;
  std::array<branch, std::size_t{4} * most_steps> path;
  unsigned path_size;
  unsigned position;
  unsigned deviations;
  std::uint32_t pass;
  bool starts_afresh;
  std::size_t state_count;
  std::array<explored_state, 1 << 22> states;
  std::array<std::uintptr_t, 4096> contended;
};

search_state& search = *lasting<search_state>();

bool is_bounded() noexcept { return search.plan.bound != exhaustive; }

std::uintptr_t& contended_slot(std::uintptr_t address) noexcept {
  for (std::uint64_t index = mix(0, address);; ++index) {
    std::uintptr_t& next = search.contended[index % search.contended.size()];
    if (next == 0 || next == address) return next;
  }
}

const branch& enter_branch(unsigned count) noexcept {
  if (!is_repeating()) {
    require(search.path_size != search.path.size(), "livelock: the program does not end");
    search.path[search.path_size++] = {0, count, false};
  }
  return search.path[search.position++];
}

bool take_next_branch() noexcept {
  for (; search.path_size != 0; --search.path_size) {
    branch& last = search.path[search.path_size - 1];
    if (++last.taken != last.count) return true;
  }
  return false;
}

}  // namespace

search_result explore(const search_plan& plan) {
  const std::span<char> static_data(data_start, end);
  const std::vector<char> at_start(static_data.begin(), static_data.end());
  search_result result;
  search.plan = plan;
  search.result = &result;
  search.contended = {};
  search.starts_afresh = true;
  do {
    if (std::exchange(search.starts_afresh, false)) {
      ++search.pass;
      search.state_count = search.path_size = 0;
    }
    search.position = search.deviations = 0;
    search.notes = {};
    search.outcome.reset();
    reset_memory();
    reduction::reset();
    run_once(plan.program);
    std::memcpy(static_data.data(), at_start.data(), at_start.size());
    if (search.outcome) result.outcomes.insert(*search.outcome);
  } while (++result.runs != plan.most_runs && !result.failed &&
           (search.starts_afresh || take_next_branch()));
  return result;
}

bool is_reduced() noexcept { return search.plan.how == method::reduced; }

bool is_repeating() noexcept { return search.position != search.path_size; }

unsigned choose(unsigned count, bool deviate) noexcept {
  if (count == 1 || (deviate && search.deviations == search.plan.bound)) return 0;
  const branch& here = enter_branch(count);
  if (here.count != count) std::abort();  // the program is not deterministic
  if (deviate && here.taken != 0 && is_bounded()) ++search.deviations;
  return here.taken;
}

unsigned depth() noexcept { return search.position; }

decision go_or_postpone() noexcept {
  const branch& here = enter_branch(1);
  if (here.taken == 0) return decision::go;
  return here.fails ? decision::postpone_failure : decision::postpone;
}

void allow_postponing(unsigned branch) noexcept { search.path[branch].count = 2; }

void postpone_failure(unsigned branch, unsigned shared) noexcept {
  allow_postponing(branch);
  search.path[branch].fails = true;
  search.path_size = shared;
  abandon_run();
}

void prune_if_explored(std::uint64_t state) noexcept {
  if (search.plan.how != method::merging || is_repeating()) return;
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

bool is_contended(std::uintptr_t address) noexcept {
  return !is_bounded() || contended_slot(address) != 0;
}

void note_contended(std::uintptr_t address) noexcept {
  if (is_bounded() && std::exchange(contended_slot(address), address) == 0) {
    search.starts_afresh = true;
  }
}

bool seeded(const char* bug) noexcept {
  return search.plan.bug != nullptr && std::strcmp(search.plan.bug, bug) == 0;
}

unsigned variant() noexcept { return search.plan.variant; }

void note(std::uint64_t value) noexcept {
  std::uint64_t& mine = search.notes[thread_index()];
  mine = mix(mine, value);
}

void finish_run(bool is_deadlock) noexcept {
  if (search.plan.lists_outcomes) {
    search.outcome =
        std::accumulate(search.notes.begin(), search.notes.end(), mix(0, is_deadlock ? 1 : 0), mix);
  } else if (is_deadlock) {
    fail("deadlock: every thread is waiting");
  }
  abandon_run();
}

void require(bool condition, const char* broken_promise) noexcept {
  if (!condition) fail(broken_promise, __builtin_return_address(0));
}

void fail(const char* problem, const void* site) noexcept {
  search.result->failed = {problem, thread_index(), site};
  abandon_run();
}

}  // namespace model
