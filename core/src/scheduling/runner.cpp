#include "scheduling/runner.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <thread>

#include "model/tree_walk.hpp"
#include "platform/hints.hpp"
#include "scheduling/stealing.hpp"

namespace taskscope::detail {
namespace {

using namespace std::chrono_literals;

// Where visits have not paid, the owner is quicker alone, so a thief waits longer before each. But
// it does try: a fast owner may be deep in a recursion whose oldest subtask is huge.
constexpr nanoseconds least_patience = 250ns;
constexpr nanoseconds most_patience = 256us;

// Waits out the patience, unless the owner gets stuck in something long. Returns how long its steps
// have been taking.
nanoseconds watch(const thread_state& victim, nanoseconds patience) noexcept {
  constexpr nanoseconds longest_look = 3us;  // each look costs the owner a cache miss
  const nanoseconds look = std::min(patience, longest_look);
  instant time = now();
  std::uint32_t steps = victim.steps.load(std::memory_order_relaxed);
  for (const instant end = time + patience;;) {
    for (const instant until = time + look; time < until; time = now()) cpu_relax();
    const std::uint32_t before = std::exchange(steps, victim.steps.load(std::memory_order_relaxed));
    if (steps == before || time >= end) return look / std::max(steps - before, 1U);
    std::this_thread::yield();  // in case threads outnumber cores
    time = now();
  }
}

// The lines that a visit reads would otherwise arrive one after another. The node may be gone.
void prefetch(const thread_state& victim, const void* node) noexcept {
  __builtin_prefetch(&victim.lock, 1);
  __builtin_prefetch(&victim.bottom.above);

  for (std::size_t offset = 0; offset < sizeof(scope_node); offset += cache_line) {
    __builtin_prefetch(static_cast<const char*>(node) + offset);
  }
}

// Whether this thread, which is in a TBB wait without isolation, must leave the station's work
// alone: the code beneath that wait may hold a lock that the work needs. That goes for all work on
// top of a subtask or hook, which gets here through task_arena::execute() or a flow graph; and for
// a scope's work on top of its owner.
bool must_decline(const thread_state& self, const station& source) noexcept {
  if (self.running->hook) return true;
  if (self.top == &self.bottom) return false;
  for (const lane* next = self.top; next != &self.bottom; next = next->below) {
    if (next->has_subtasks() && next->floor != nullptr) return true;
  }
  for (const station* next = &source; next != nullptr; next = next->upstream) {
    if (next->base.thread == &self) return true;
  }
  return false;
}

struct visit_result {
  loot work;
  std::array<station*, 2> resend{};  // their runners have been prepared, which keeps them alive
  std::optional<bridge::errand> declined;
};

// The caller holds the lock of the station's thread.
void visit_station(const thread_state& self, station& source, visit_result& result) noexcept {
  const bool may_take = !must_decline(self, source);
  const bool more = walk_thread(source.base, [&](lane& next) {
    if (!can_steal(next) || &next.outlet() != &source) return false;
    if (!may_take || result.work) return true;
    result.work = take(next);
    return can_steal(next);
  });
  if (!more || (!may_take && !bridge::can_enqueue())) {
    source.runner_out = false;
    source.attention = true;
  } else if (may_take || result.declined) {
    source.runner.prepare(source.errand());
    result.resend[result.resend[0] != nullptr ? 1 : 0] = &source;
  } else {
    result.declined = source.errand();
  }
}

visit_result visit(const thread_state& self, thread_state& victim, std::uint64_t station_id,
                   bool watching) noexcept {
  visit_result result;
  const thread_guard guard(victim);
  if (lane* base = victim.find(station_id)) visit_station(self, base->outlet(), result);
  if (watching) {
    victim.watcher.store(nullptr, std::memory_order_relaxed);
    if (station* other = std::exchange(victim.watched_station, nullptr)) {
      visit_station(self, *other, result);
    }
  }
  return result;
}

void retry_errand(const bridge::errand& job) noexcept;

// A declined errand goes to the arena's shared queue: in this thread's deque it would be popped
// again at once, ahead of the tasks that the thread is waiting for.
void pass_on(const bridge::errand& job) noexcept {
  bridge::enqueue({retry_errand, job.thread, job.station_id, job.scope, nullptr});
}

// Returns false if this thread had to leave the work to another.
bool try_errand(const bridge::errand& job) noexcept {
  auto& victim = *static_cast<thread_state*>(job.thread);
  thread_state* const self = try_this_thread();
  if (self == nullptr) {
    if (bridge::can_enqueue()) pass_on(job);
    return false;
  }
  // After a long stay, the runner that this thread sent out again goes behind the arena's enqueued
  // tasks. From its own deque it would come first, and one large scope would keep the thread.
  if (std::exchange(self->overstayed, 0) == job.station_id && bridge::can_enqueue()) {
    pass_on(job);
    return true;
  }
  const nanoseconds patience = victim.patience.load(std::memory_order_relaxed);
  bool watching = false;
  std::optional<nanoseconds> step;
  if (self != &victim && patience != 0ns) {
    const bridge::dispatcher* nobody = nullptr;
    watching = job.sender != nullptr && victim.watcher.compare_exchange_strong(nobody, job.sender);
    step = watch(victim, patience);
  }

  prefetch(victim, job.scope);
  pace timing = step ? pace(*step) : pace();
  const visit_result found = visit(*self, victim, job.station_id, watching);
  const std::uint64_t resent_id = found.resend[0] != nullptr ? found.resend[0]->base.id : 0;
  for (station* source : found.resend) {
    if (source != nullptr) source->runner.spawn(nullptr);
  }
  if (found.declined) pass_on(*found.declined);
  if (found.work) {
    guest here = guest_for(*self, found.work);
    serve(here, found.work.batch, stay::while_it_pays, timing);
    if (timing.is_overdue()) self->overstayed = resent_id;
  }
  const nanoseconds next =
      timing.has_paid() ? 0ns : std::clamp(2 * patience, least_patience, most_patience);
  if (next != patience) victim.patience.store(next, std::memory_order_relaxed);
  return !found.declined;
}

void retry_errand(const bridge::errand& job) noexcept {
  // An outermost wait takes from the shared queue too, so leave the errand there for a moment.
  if (!try_errand(job)) std::this_thread::sleep_for(50us);
}

}  // namespace

void run_errand(const bridge::errand& job) noexcept { try_errand(job); }

}  // namespace taskscope::detail
