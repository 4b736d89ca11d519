#include "sched/offering.hpp"

#include <concepts>
#include <mutex>
#include <vector>

#include "sched/arena_access.hpp"
#include "sched/core_turns.hpp"
#include "sched/joiner_wakeup.hpp"
#include "sched/recursion.hpp"
#include "sched/spare_demand.hpp"
#include "tbb/arenas.hpp"
#include "tree/guest.hpp"

namespace taskscope::detail {
namespace {

[[gnu::always_inline]] inline void tell_waiters(steal_point& point) noexcept {
  const lineage& line = *point.base().task.inherited;
  announce_to_joiners(point, line.domain);
  line.spares->note_offer(point);
}

// The way into options::arena, if the steal point is that of such a scope's own lane.
arena_access* remote_arena(const steal_point& point) noexcept {
  return point.base().is_helper() ? nullptr : point.base().scope.rules->arena;
}

// In a service the offer goes to its scheduler, which ranks it against all else that wants a core.
// For any thread that keeps the base from ending.
[[gnu::noinline]] void offer_to_service(steal_point& point, request_share& request) noexcept {
  bool sends = false;
  {
    thread_state& thread = point.base().thread();
    const thread_guard guard(thread);
    sends = point.begin_offer();
    if (sends) point.transition_to_enqueued();
    // Scopes that have ended with no helper's visit would pile up.
    const std::lock_guard offers(request.offers_lock);
    const auto has_ended = [&](const steal_request& old) {
      return old.victim == &thread && thread.find(old.id) == nullptr;
    };
    std::vector<steal_request>& known = request.offers;
    if (sends && !known.empty() && has_ended(known.back())) {
      // One stays, to be replaced: the request's claim counts on there being some.
      while (known.size() > 1 && has_ended(known[known.size() - 2])) known.pop_back();
      known.back() = request_for(point, nullptr);
      sends = false;
    }
  }
  if (sends) post_offer(request, request_for(point, nullptr));
  tell_waiters(point);
}

// For any thread that keeps the base from ending. A null `home` is the caller's arena. The request
// goes to a shared queue, as a runner in the caller's deque could not be taken back.
[[gnu::noinline]] void offer_from_afar(steal_point& point, tbb::task_arena* home) noexcept {
  if (request_share* const request = point.base().task.inherited->request) {
    return offer_to_service(point, *request);
  }
  const arena_access* const remote = remote_arena(point);
  if (remote != nullptr) home = remote->arena();
  // Where the caller's arena has no workers the owner's may, so then it goes on needing notice.
  if ((remote == nullptr || home != nullptr) && admits_workers(home)) {
    bool sends = false;
    if (const thread_guard guard(point.base().thread()); point.begin_offer()) {
      point.transition_to_enqueued();
      sends = true;
    }
    steal_request request = request_for(point, nullptr);
    request.serve = serve_enqueued;
    if (sends) enqueue(request, home);
  } else if (home != nullptr) {
    const thread_guard guard(point.base().thread());
    static_cast<void>(point.begin_offer());
  }
  tell_waiters(point);
}

// Leaves the work to a thief that is watching this thread, if there is one with no visit to make.
bool leave_to_watcher(thread_state& self, steal_point& point, bridge::seat seat) noexcept {
  watch_board& board = self.watch;
  if (seat == nullptr || board.watched_seat.load(std::memory_order_relaxed) != seat ||
      (board.promised_id != 0 && self.find(board.promised_id) != nullptr)) {
    return false;
  }
  point.transition_to_watched();
  board.promised_id = point.base().link.id;
  board.offered_scope.store(&point.base().scope, std::memory_order_relaxed);
  count_up(board.offers);
  return true;
}

[[gnu::noinline]] void spawn_runner(thread_state& self, steal_point& point,
                                    bridge::seat seat) noexcept {
  // Taking a runner from beneath a newer task leaves a hole in the deque, which only a worker
  // clears.
  runner* const fresh = admits_workers() ? self.runners.acquire() : nullptr;
  if (fresh == nullptr) {
    // A thread's own code may have forked from another arena. Its next fork must try again.
    if (tbb::this_task_arena::max_concurrency() < point.base().task.inherited->width) {
      const owner_guard guard(self);
      point.ask_for_notice();
    }
    return;
  }
  runner* unused = fresh;
  if (const owner_guard guard(self); point.begin_offer()) {
    unused = point.transition_to_spawned(*fresh);
  }
  if (unused != fresh) fresh->spawn(request_for(point, seat), seat);
  if (unused != nullptr) self.runners.release(*unused);
}

// Calls `change` under the lock of the scope's thread, and then tells of what is in its queue.
template <std::invocable Change>
void announce(scope_node& scope, Change change) noexcept {
  lane& target = scope.own_lane;
  bool wanted = false;
  {
    const thread_guard guard(*scope.thread);
    change();
    if (scope.rules->threads != nullptr || target.queue.empty()) return;
    wanted = target.offers->needs_notify();
  }
  wake_joiner(scope);
  if (wanted) offer_from_afar(*target.offers, scope.rules->home_arena);
}

}  // namespace

steal_request request_for(const steal_point& point, bridge::seat seat, bool is_awaited) noexcept {
  const lane& base = point.base();
  return {serve_spawned, &base.thread(), base.link.id, &base.scope, seat, is_awaited};
}

void post_offer(request_share& request, const steal_request& work) noexcept {
  if (request.turns.offer(request, work)) return;
  // Memory is short. The next fork tries again.
  const thread_guard guard(*work.victim);
  if (tree_link* const base = work.victim->find(work.id))
    lane_of(*base)->offers->transition_to_idle();
}

[[gnu::noinline]] void offer(steal_point& point) noexcept {
  if (rarely(remote_arena(point) != nullptr) ||
      rarely(point.base().task.inherited->request != nullptr)) {
    return offer_from_afar(point, nullptr);
  }
  thread_state& self = point.base().thread();
  const bridge::seat seat = bridge::current_seat();
  bool needs_runner = false;
  {
    const owner_guard guard(self);
    needs_runner = point.begin_offer() && !leave_to_watcher(self, point, seat);
  }
  if (needs_runner) spawn_runner(self, point, seat);
  tell_waiters(point);
}

[[gnu::noinline]] void withdraw_runner(steal_point& point) noexcept {
  thread_state& self = point.base().thread();
  runner* spawned = nullptr;
  {
    const owner_guard guard(self);
    spawned = point.take_runner();
  }
  if (spawned == nullptr) return;
  spawned->recall();
  self.runners.release(*spawned);
}

void post(scope_node& scope, subtask_record& record, queue_end end) noexcept {
  subtask_queue& queue = scope.own_lane.queue;
  announce(scope,
           [&] { end == queue_end::front ? queue.push_front(record) : queue.push_back(record); });
}

void advertise(scope_node& scope) noexcept {
  announce(scope, [] {});
}

void advertise_all_lanes(scope_node& scope) noexcept {
  advertise(scope);
  thread_guard guard(*scope.thread);
  for (guest* next = scope.guests.front(); next != nullptr; next = scope.guests.next(*next)) {
    const lane* const runs = lane_of(*next);
    if (runs == nullptr || scope.rules->threads != nullptr) continue;
    next->pins.add();
    guard.move_to(*next->thread);
    if (!runs->queue.empty() && runs->offers->needs_notify()) {
      guard.unlocked([&] {
        wake_joiner(scope);
        offer_from_afar(*runs->offers, scope.rules->home_arena);
      });
    }
    guard.move_to(*scope.thread);
    next->pins.remove();
  }
}

void requeue(lane& here, subtask_record& record) noexcept {
  if (!here.scope.rules->has_free_queues()) return post(here.scope, record, queue_end::front);
  bool surplus = false;
  {
    const owner_guard guard(here.thread());
    here.queue.push_front(record);
    surplus = here.queue.size() > 1 && here.offers->needs_notify();  // it takes the first itself
  }
  if (surplus) offer(*here.offers);
}

void offer_if_wanted(lane& here) noexcept {
  if (here.scope.rules->threads != nullptr) return;
  if (const owner_guard guard(here.thread()); here.queue.empty() || !here.offers->needs_notify()) {
    return;
  }
  offer(*here.offers);
}

}  // namespace taskscope::detail
