#include "runner.hpp"

#include <algorithm>
#include <thread>

#include "stealing.hpp"
#include "tree_walk.hpp"

namespace taskscope::detail {
namespace {

using namespace std::chrono_literals;

constexpr unsigned poor_visits_tolerated = 2;

// Where visits have not been paying, the owner is quicker alone. So wait until it slows down, but
// not for ever: a fast owner may be deep in a recursion whose oldest subtask is huge.
void await_turn(thread_state& victim) noexcept {
  constexpr nanoseconds longest_wait = 50us;
  constexpr nanoseconds longest_look = 8us;
  constexpr nanoseconds slow_step = 100ns;
  if (victim.poor_visits.load(std::memory_order_relaxed) < poor_visits_tolerated) return;
  const instant start = now();
  instant time = start;
  std::uint32_t steps = victim.steps.load(std::memory_order_relaxed);
  for (nanoseconds look = 500ns; time - start < longest_wait;
       look = std::min(2 * look, longest_look)) {
    for (const instant until = time + look; time < until; time = now()) cpu_relax();
    const std::uint32_t before = std::exchange(steps, victim.steps.load(std::memory_order_relaxed));
    if ((steps - before) * slow_step < look) {
      victim.poor_visits.store(0, std::memory_order_relaxed);
      return;
    }
  }
}

void note_visit(thread_state& victim, bool paid) noexcept {
  const unsigned before = victim.poor_visits.load(std::memory_order_relaxed);
  const unsigned after = paid ? 0 : std::min(before + 1, poor_visits_tolerated);
  if (after != before) victim.poor_visits.store(after, std::memory_order_relaxed);
}

// Whether the station's work descends from a scope of this thread. A subtask must not start on top
// of a TBB wait that its owner is making, as the owner may hold a lock that it needs.
bool is_beneath(const thread_state& self, const station& source) noexcept {
  if (self.top == &self.bottom) return false;
  for (const station* next = &source; next != nullptr; next = next->upstream) {
    if (next->base.thread == &self) return true;
  }
  return false;
}

struct visit_result {
  loot work;
  station* resend = nullptr;  // its runner has been prepared, which keeps it alive
  bool declined = false;
};

visit_result visit(const thread_state& self, thread_state& victim, std::uint64_t id) noexcept {
  visit_result result;
  const thread_guard guard(victim);
  lane* const base = victim.find(id);
  if (base == nullptr) return result;
  station& source = base->outlet();
  const bool may_take = !is_beneath(self, source);
  const bool more = walk_thread(*base, [&](lane& next) {
    if (!can_steal(next) || &next.outlet() != &source) return false;
    if (!may_take || result.work) return true;
    result.work = take(next);
    return can_steal(next);
  });
  if (!more) {
    source.runner_out = false;
    source.attention = true;
  } else if (may_take) {
    source.runner.prepare(&victim, id);
    result.resend = &source;
  } else {
    result.declined = true;
  }
  return result;
}

// Returns false if this thread may not run what the station has.
bool try_errand(thread_state& victim, std::uint64_t id) noexcept {
  thread_state* const self = try_this_thread();
  if (self == nullptr) return false;
  if (self != &victim) await_turn(victim);
  const visit_result found = visit(*self, victim, id);
  if (found.declined) return false;
  if (found.resend != nullptr) found.resend->runner.spawn(nullptr);
  bool paid = false;
  if (found.work) {
    guest here = guest_for(*self, found.work);
    paid = serve(here, found.work.batch, stay::while_it_pays);
  }
  note_visit(victim, paid);
  return true;
}

// A declined errand goes to the arena's shared queue: in this thread's deque it would be popped
// again at once, ahead of the tasks that the thread is waiting for.
void retry_errand(void* thread, std::uint64_t station_id) noexcept {
  if (try_errand(*static_cast<thread_state*>(thread), station_id)) return;
  bridge::enqueue(retry_errand, thread, station_id);
  std::this_thread::sleep_for(50us);  // an outermost wait takes from that queue too
}

}  // namespace

void run_errand(void* thread, std::uint64_t station_id) noexcept {
  if (try_errand(*static_cast<thread_state*>(thread), station_id)) return;
  bridge::enqueue(retry_errand, thread, station_id);
}

}  // namespace taskscope::detail
