#include "reduction.hpp"

#include "schedule.hpp"
#include "search.hpp"

namespace model::reduction {
namespace {

struct taken_step {
  const volatile void* address;
  effect what;
  std::uint64_t found;  // the value at the address before it
  bool is_new_value;
  std::array<bool, most_threads> ended_postponement;  // of each thread
  unsigned thread;
  unsigned branch;
  vector_clock causes;         // itself among them
  const taken_step* previous;  // in its chain
};

struct actor {
  vector_clock causes;  // of its next step
  const taken_step* last;
  unsigned failed_at;  // the depth at which it stopped in a busy wait, or 0
  bool waits;
  const volatile void* address;  // of the step that waits
  effect what;
  unsigned fresh_values;  // new ones, since it was postponed
  bool is_postponed;      // and no conflicting step has come yet
};

struct run_state {
  std::array<actor, most_threads> actors;
  std::array<const taken_step*, 128> chains;  // the latest step, by a hash of the address
  const taken_step* fences;
  unsigned count;
  std::array<taken_step, most_steps> steps;
};

run_state& run = *lasting<run_state>();

actor& current_actor() noexcept { return run.actors[thread_index()]; }

const taken_step*& chain_of(const volatile void* address) noexcept {
  return run.chains[mix(0, reinterpret_cast<std::uintptr_t>(address)) % run.chains.size()];
}

// Of two steps at one address. Loose reads are left to note_new_value() and note_source().
bool conflict(effect first, effect second) noexcept {
  if (first > second) std::swap(first, second);
  if (first == effect::read) return second == effect::write;
  if (first == effect::write) return second != effect::wake;
  return first != effect::loose_read && second == effect::wake;
}

bool has_caused(const taken_step& done, const vector_clock& causes) noexcept {
  return causes.time[done.thread] >= done.causes.time[done.thread];
}

// Visits the steps that `next` conflicts with, the latest first. `visit` returns whether it can do
// without those that caused the step which it is given.
template <std::predicate<const taken_step&> Visit>
void visit_conflicts(const step& next, effect what, Visit visit) noexcept {
  if (what == effect::fence) {
    for (unsigned index = run.count; index-- != 0;) visit(run.steps[index]);
    return;
  }
  for (const taken_step* fence = run.fences; fence != nullptr && !visit(*fence);) {
    fence = fence->previous;
  }
  if (what == effect::loose_read) return;
  for (const taken_step* done = chain_of(next.address); done != nullptr; done = done->previous) {
    if (done->address != next.address || !conflict(what, done->what)) continue;
    if (visit(*done) && done->what == effect::write && what != effect::sleep) return;
  }
}

void note_race(const taken_step& earlier) noexcept {
  // With the read postponed, the other threads can do all that they could with this one stopped.
  const actor& loser = run.actors[earlier.thread];
  if (loser.failed_at != 0 && loser.last == &earlier && earlier.what != effect::write) {
    postpone_failure(earlier.branch, loser.failed_at);
  }
  allow_postponing(earlier.branch);
}

void note_races(const step& next, effect what) noexcept {
  const vector_clock& mine = current_actor().causes;
  vector_clock common{};  // the causes of every later conflict
  common.time.fill(~0U);
  visit_conflicts(next, what, [&](const taken_step& done) {
    if (has_caused(done, mine)) return true;
    // Two steps that wait for each other get nowhere, unless a third can end the wait.
    const bool is_needed = done.ended_postponement[thread_index()] && has_caused(done, common);
    if (done.what != effect::fence) common.meet(done.causes);
    // Nobody takes a lock, say, just before a step that found it held.
    const bool is_possible =
        !next.awaits || done.what == effect::fence || done.found == next.expected;
    if (is_possible && !is_needed) note_race(done);
    return false;
  });
}

void release(unsigned thread, taken_step& done) noexcept {
  if (std::exchange(run.actors[thread].is_postponed, false)) done.ended_postponement[thread] = true;
  unblock(thread);
}

void release_waiters(taken_step& done) noexcept {
  for (unsigned index = 0; index != most_threads; ++index) {
    actor& other = run.actors[index];
    if (!other.waits) continue;
    const bool meets = done.address == other.address && conflict(done.what, other.what);
    if (!meets && done.what != effect::fence && other.what != effect::fence) continue;
    if (done.what == effect::fence) other.fresh_values = any_age;
    release(index, done);
  }
}

void take(const step& next, effect what, std::uint64_t found, unsigned branch) noexcept {
  vector_clock& causes = current_actor().causes;
  visit_conflicts(next, what, [&](const taken_step& done) {
    causes.join(done.causes);
    return true;
  });
  ++causes.time[thread_index()];
  const taken_step*& chain = what == effect::fence ? run.fences : chain_of(next.address);
  taken_step& done = run.steps[run.count++];
  done = {next.address, what, found, false, {}, thread_index(), branch, causes, chain};
  chain = current_actor().last = &done;
  release_waiters(done);
}

void wait(status why, const step& next, effect what) noexcept {
  actor& self = current_actor();
  self.waits = true;
  self.address = next.address;
  self.what = what;
  self.fresh_values = 0;
  self.is_postponed = why != status::expecting;
  block(why);
  self.waits = false;
}

}  // namespace

void reset() noexcept {
  run.actors = {};
  run.chains = {};
  run.fences = nullptr;
  run.count = 0;
}

unsigned await_turn(const step& next) noexcept {
  for (current_actor().fresh_values = any_age;;) {
    const std::uint64_t value = peek(next.address, next.size);
    const bool matches = next.expected.value_or(value) == value;
    const effect what = matches || next.awaits ? next.what : effect::read;
    if (!is_repeating()) note_races(next, what);
    if (next.awaits && !matches) {
      wait(status::expecting, next, what);
    } else if (const decision way = go_or_postpone(); way != decision::go) {
      // If nothing ends the wait for a read that would fail, the thread really is stuck.
      wait(way == decision::postpone ? status::postponed : status::spinning, next, what);
    } else {
      take(next, what, value, depth() - 1);
      return current_actor().fresh_values;
    }
  }
}

void note_new_value() noexcept {
  taken_step& write = run.steps[run.count - 1];
  write.is_new_value = true;
  for (unsigned index = 0; index != most_threads; ++index) {
    actor& other = run.actors[index];
    if (!other.waits || other.address != write.address || other.what != effect::loose_read)
      continue;
    if (other.fresh_values != any_age) ++other.fresh_values;
    release(index, write);
  }
  if (is_repeating()) return;
  for (const taken_step* done = write.previous; done != nullptr; done = done->previous) {
    if (done->address != write.address) continue;
    if (done->is_new_value) return;  // it has shown the races of the earlier reads
    if (done->what == effect::loose_read && !has_caused(*done, write.causes)) note_race(*done);
  }
}

void note_source(const volatile void* address, unsigned age) noexcept {
  for (const taken_step* done = chain_of(address); done != nullptr; done = done->previous) {
    if (done->address != address || done->what != effect::write || age-- != 0) continue;
    current_actor().causes.join(done->causes);
    run.steps[run.count - 1].causes = current_actor().causes;
    return;
  }
}

void note_failed_round() noexcept { current_actor().failed_at = depth(); }

void note_rest() noexcept {
  vector_clock everything{};
  for (const actor& next : run.actors) everything.join(next.causes);
  for (actor& next : run.actors) {
    next.causes = everything;
    next.failed_at = 0;
    next.fresh_values = any_age;
  }
}

void note_release(unsigned thread) noexcept {
  run.actors[thread].causes.join(current_actor().causes);
}

}  // namespace model::reduction
