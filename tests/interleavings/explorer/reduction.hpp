#pragma once

// The exhaustive search, which tries one schedule of each class that no thread could tell apart.
//
// A thread runs until it blocks. At each step the search has two ways to go: take the step now, or
// *postpone* it until another thread has taken one that conflicts with it. No execution lies both
// ways, so none is explored twice. These are the sleep sets of dynamic partial-order reduction.
//
// The second way is taken only if some run that went the first way has shown a race: a later
// conflicting step that this one did not cause. Nothing is lost by that. Take an execution in which
// the step e comes later, and let w be the first step in it that conflicts with e. None of the
// causes of w conflicts with e, so they can all follow e unchanged. By induction some run does
// that, gets to w, and shows the race.
//
// Three things make the classes fewer still:
// - A store does not race with a later load that may return an older value, for the load chooses
//   that value itself.
// - A load passes over a store that only repeats the one before it. The earlier one orders less,
//   so it allows all that the repeat would.
// - A round of a busy wait that fails has changed nothing, so an execution with it does no more
//   than one without. The thread stops there for the rest of the run, and the round that succeeds
//   is found by postponing its loads. A lock or a flag is simply waited for.

#include <cstddef>
#include <cstdint>
#include <optional>

namespace model {

enum class effect : std::uint8_t {
  loose_read,  // may return an older value than the latest
  read,
  write,
  sleep,  // a read, after which the thread may wait for a `wake` at that address
  wake,
  fence,  // is ordered with every step
};

struct step {
  const volatile void* address = nullptr;
  std::size_t size = 0;  // 0 if no value is there
  effect what = effect::fence;
  std::optional<std::uint64_t> expected = {};  // with any other value there, it is only a read
  bool awaits = false;                         // or it waits for the expected value
};

inline constexpr unsigned any_age = ~0U;

namespace reduction {

void reset() noexcept;

/// Returns when this thread is to take the step. A loose read must then return one of this many
/// latest new values, as the older ones were tried before it was postponed.
unsigned await_turn(const step& next) noexcept;

/// The write just taken gives loose reads something that the write before it did not.
void note_new_value() noexcept;

/// The loose read just taken returns the value that is `age` writes old.
void note_source(const volatile void* address, unsigned age) noexcept;

/// The step just taken has ended a round of a busy wait, which failed.
void note_failed_round() noexcept;

/// No thread could go on, so all that has happened is a cause of all that follows.
void note_rest() noexcept;

/// The step just taken starts or wakes `thread`.
void note_release(unsigned thread) noexcept;

}  // namespace reduction
}  // namespace model
