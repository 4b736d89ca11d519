#pragma once

// A depth-first search over the schedules of a program. Each run repeats the choices of the one
// before up to its last open branch, and takes the next way from there.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>

#include "check.hpp"

namespace model {

struct search_plan {
  void (*program)();
  method how;
  unsigned bound = exhaustive;  // on deviations; a reduced search has none
  std::size_t most_runs = SIZE_MAX;
  const char* bug = nullptr;
  unsigned variant = 0;
  bool lists_outcomes = false;  // and takes a deadlock for one
};

struct search_result {
  struct failure {
    const char* problem;
    unsigned thread;
    const void* site;
  };

  std::size_t runs = 0;
  std::optional<failure> failed;  // which ends the search
  std::set<std::uint64_t> outcomes;
};

search_result explore(const search_plan& plan);

// What a run asks of the search.

bool is_reduced() noexcept;

/// Whether the run before got this far by the same choices.
bool is_repeating() noexcept;

/// Picks one of `count` ways to go on. If they `deviate`, all but the first count to the bound.
unsigned choose(unsigned count, bool deviate) noexcept;

/// How many branches the run has passed, which is the number of the next.
unsigned depth() noexcept;

enum class decision : std::uint8_t { go, postpone, postpone_failure };

/// A branch that has only the way `go`, until one of the next two adds another.
decision go_or_postpone() noexcept;
void allow_postponing(unsigned branch) noexcept;

/// The step at `branch` made a busy wait fail. Gives up this run, and all others that begin with
/// its first `shared` choices.
[[noreturn]] void postpone_failure(unsigned branch, unsigned shared) noexcept;

/// Abandons the run if this state has been explored with at least as many deviations to spare.
void prune_if_explored(std::uint64_t state) noexcept;

/// Whether some schedule has had a write of this atomic and another use with no order between them.
/// A bounded search switches threads only there; to the others every atomic is contended.
bool is_contended(std::uintptr_t address) noexcept;

/// Adds to those. A new one starts a bounded search afresh.
void note_contended(std::uintptr_t address) noexcept;

/// No thread can go on.
[[noreturn]] void finish_run(bool is_deadlock) noexcept;

[[noreturn]] void fail(const char* problem, const void* site = nullptr) noexcept;

}  // namespace model
