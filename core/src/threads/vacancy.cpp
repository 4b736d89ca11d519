#include "threads/vacancy.hpp"

#include <mutex>

#include "model/tree_walk.hpp"
#include "scheduling/stealing.hpp"
#include "threads/spare_pool.hpp"

namespace taskscope::detail {
namespace {

// The station that `base` is the lowest lane of, if it is in a tree.
station* station_based_on(const lane& base) noexcept {
  const lineage& line = *base.task.inherited;
  return line.root != nullptr && &line.outlet->base == &base ? line.outlet : nullptr;
}

scope_node& root_of(const station& post) noexcept { return *post.base.task.inherited->root; }

// Calls `found` on the first lane whose subtasks a spare thread may start, under its lock.
template <std::invocable<lane&> Found>
bool search(scope_node& root, scope_node* nearest, Found found) noexcept {
  auto visit = [&](lane& next) {
    const lineage& line = *next.task.inherited;
    if (!next.has_subtasks() || line.root != &root || line.confined) return false;
    if (can_steal(next)) {
      found(next);
      return true;
    }
    next.outlet->attention = true;
    return false;
  };
  // Without the flag, a thousand sleepers would each visit all the others.
  if (root.vacancies.barren.exchange(true)) return false;
  for (scope_node* start : {nearest != &root ? nearest : nullptr, &root}) {
    if (start == nullptr) continue;
    thread_guard guard(*start->thread);
    if (walk(guard, *start, visit)) {
      root.vacancies.barren.store(false);
      return true;
    }
  }
  return false;
}

void stand_in(loot work, spare_thread& self) noexcept;

// `free` is a spare thread to use first, or null. Returns one that was not needed, or null.
spare_thread* fill(scope_node& root, scope_node* nearest, spare_thread* free) noexcept {
  vacancy_count& count = root.vacancies;
  for (;;) {
    std::unique_lock lock(count.lock);
    if (count.spares.load(std::memory_order_relaxed) >= count.blocked.load()) return free;
    if (free == nullptr) {
      // Find the thread before taking the work, which could not be given back if there were none.
      if (!search(root, nearest, [](lane& /*source*/) {})) return nullptr;
      lock.unlock();
      free = hire_spare();
      if (free == nullptr) return nullptr;
      continue;
    }
    loot work;
    if (!search(root, nearest, [&](lane& source) { work = take(source); })) return free;
    count.spares.fetch_add(1, std::memory_order_relaxed);
    root.hold();  // safe without the lock: the work that was taken keeps the root from ending
    lock.unlock();
    assign(*std::exchange(free, nullptr), stand_in, work);
  }
}

void stand_in(loot work, spare_thread& self) noexcept {
  scope_node& root = *work.scope->task.inherited->root;
  {
    guest here = guest_for(*current_thread, work);
    here.own_lineage.slotless = true;
    serve(here, work, stay::while_standing_in);
  }
  {
    const std::lock_guard lock(root.vacancies.lock);
    root.vacancies.spares.fetch_sub(1, std::memory_order_relaxed);
  }
  if (spare_thread* idle = fill(root, nullptr, &self)) dismiss(*idle);
  bridge::leave_scheduler();  // first, as the program may finalize once the root has closed
  root.release();
}

}  // namespace

void fill_vacancies(scope_node& root, scope_node* nearest) noexcept {
  if (spare_thread* idle = fill(root, nearest, nullptr)) dismiss(*idle);
}

void vacate(station& post, unsigned depth) noexcept {
  post.vacated_at = depth;
  post.base.scope->mark_for_cleaning();
  root_of(post).vacancies.blocked.fetch_add(1);
}

void reoccupy(station& post) noexcept {
  post.vacated_at = 0;
  root_of(post).vacancies.blocked.fetch_sub(1);
}

vacancy::vacancy(thread_state& self) noexcept : self_(self) {
  if (guest* heir = self.running->inherited->heir) heir->attach();
  bool watched = false;
  scope_node* nearest = nullptr;
  {
    const owner_guard guard(self);
    ++self.blocked;
    for (lane* next = self.bottom.above; next != nullptr; next = next->above) {
      watched = std::exchange(next->watched, false) || watched;
      if (next->scope->kind == lane_kind::scope) nearest = next->scope;
    }
  }
  self.lock.unbias();

  const scope_node* counted = nullptr;  // a tree's stations on one thread follow each other
  for (const lane* next = self.bottom.above; next != nullptr; next = next->above) {
    station* const post = station_based_on(*next);
    if (post == nullptr) continue;
    if (watched) post->wake_joiners();  // they would spin in TBB, waiting for tasks from here
    scope_node& root = root_of(*post);
    if (std::exchange(counted, &root) == &root || post->vacated_at != 0) continue;
    vacate(*post, self.blocked);
    fill_vacancies(root, nearest);
  }
}

vacancy::~vacancy() {
  for (const lane* next = self_.bottom.above; next != nullptr; next = next->above) {
    station* const post = station_based_on(*next);
    if (post != nullptr && post->vacated_at == self_.blocked) reoccupy(*post);
  }
  const owner_guard guard(self_);
  --self_.blocked;
}

}  // namespace taskscope::detail
