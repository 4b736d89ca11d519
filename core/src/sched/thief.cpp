// What a TBB thread does with a steal_request.
//
// It takes the oldest subtasks at the steal point. If more are left, the request stays with it: it
// offers that to other threads while it works, and otherwise comes back itself. If none are left it
// asks for notice, and the next fork makes a new offer. After a time slice it returns to TBB, to
// let the arena's other tasks go first. While there are none, its slices grow.

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "os/system.hpp"
#include "sched/declining.hpp"
#include "sched/offering.hpp"
#include "sched/recursion.hpp"
#include "sched/steal_backoff.hpp"
#include "sched/stealing.hpp"
#include "tbb/arenas.hpp"

namespace taskscope::detail {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds shortest_stay = 100us;
constexpr nanoseconds longest_stay = 3200us;

[[gnu::tls_model("initial-exec")]] thread_local constinit steal_history history;

// In this thread's deque the request would be popped again at once, ahead of the tasks that the
// thread is waiting for, and of those that others have enqueued.
void send_to_shared_queue(steal_request request) noexcept {
  request.serve = serve_enqueued;
  enqueue(request);
}

// Leaves the request in this thread's deque, for when the thread is back in TBB.
void take_up_later(thread_state& self, const steal_request& request) noexcept {
  runner* const carrier = self.runners.acquire();
  if (carrier == nullptr) return send_to_shared_queue(request);
  carrier->spawn(request, bridge::current_seat());
  self.runners.release(*carrier);
}

// The scope is over, but the next may be as short, and each runner that is stolen slows the victim.
// A thief that watches it instead needs none.
void watch_after_recall(steal_request request) noexcept {
  request.was_recalled = request.is_awaited = false;
  if (thread_state* const self = try_this_thread()) take_up_later(*self, request);
}

// How long this thread may stay. Whether TBB had other tasks for it shows in its processor time,
// which unlike the steady clock does not run while it has lost its core.
class stay_length {
 public:
  [[nodiscard]] nanoseconds begin() noexcept {
    const nanoseconds last = std::exchange(last_, 0ns);
    const bool was_idle = last != 0ns && os::thread_cpu_time() - cpu_at_return_ < shortest_stay / 2;
    return was_idle ? std::min(2 * last, longest_stay) : shortest_stay;
  }

  /// For a thread that returns to TBB because its time is up.
  void end(nanoseconds allowed) noexcept {
    last_ = allowed;
    cpu_at_return_ = os::thread_cpu_time();
  }

 private:
  nanoseconds last_{};
  nanoseconds cpu_at_return_{};
};

[[gnu::tls_model("initial-exec")]] thread_local constinit stay_length own_stay;

// The runners by which a thief at work brings in others.
class relays {
 public:
  relays(thread_state& self, steal_request request, std::size_t count) noexcept : self_(self) {
    request.serve = serve_spawned;
    for (runner*& next : std::span(runners_).first(count)) {
      next = self.runners.acquire();
      if (next != nullptr) next->spawn(request, bridge::current_seat());
      request.is_awaited = false;
    }
  }

  /// Returns whether the first has come back. If not, another thread has it, and so the request.
  bool take_back() noexcept {
    take_back(runners_[1]);
    return take_back(runners_[0]);
  }

 private:
  bool take_back(runner* spawned) noexcept {
    if (spawned == nullptr) return true;
    const bool is_back = spawned->recall();
    self_.runners.release(*spawned);
    return is_back;
  }

  thread_state& self_;
  std::array<runner*, 2> runners_{};
};

// One thread's visits to another, from picking up a request until it returns to TBB.
class thief {
 public:
  thief(thread_state& self, const steal_request& request, bool takes_enqueued) noexcept
      : self_(self),
        victim_(*request.victim),
        seat_(request.seat),
        takes_enqueued_(takes_enqueued),
        time_slice_(own_stay.begin()),
        backoff_(request),
        request_(request) {}

  /// Returns false if it had to leave some work to another thread.
  bool run() noexcept {
    do {
      batch_sizer sizer = backoff_.wait(self_, history.queued);
      if (leave_by_ == never) leave_by_ = sizer.time() + time_slice_;
      visit(sizer);
      backoff_.report(sizer.has_paid());
      if (request_ && now() >= leave_by_) hand_back();
    } while (request_ || backoff_.is_watching());
    return !declined_;
  }

 private:
  struct theft {
    stolen_batch work;
    std::optional<helper> here;
    bool is_queue_deep = false;
  };

  void visit(batch_sizer& sizer) noexcept {
    theft taken;
    std::array<std::optional<steal_request>, 2> left;
    {
      const thread_guard guard(victim_);
      if (const auto [point, is_awaited] = end_request(); point != nullptr) {
        left[0] = steal_at(*point, is_awaited, sizer, taken);
      }
      if (steal_point* const point = arrive_at(backoff_.sign_off(), true)) {
        left[1] = steal_at(*point, true, sizer, taken);
      }
    }
    for (const std::optional<steal_request>& request : left) {
      if (request) send_to_shared_queue(*request);
    }
    if (!taken.here) return;
    work_on(taken, sizer);
    // Now, as the owner wants the lock as soon as its last helper has left.
    look_again(*taken.work.scope, sizer);
    leave(*taken.here);
  }

  // Returns a request for another thread, if this one cannot see to the work.
  std::optional<steal_request> steal_at(steal_point& point, bool is_awaited, batch_sizer& sizer,
                                        theft& taken) noexcept {
    const bool declines = must_decline(self_, point);
    const bool may_take = !declines && !taken.here;
    if (lane* const source = find_work(point); source != nullptr && may_take) {
      const subtask_queue& queue = source->queue;
      taken.work = steal(*source, sizer.begin(queue.front().ops, queue.size(), history));
      taken.is_queue_deep = queue.size() > taken.work.subtasks.size();
      taken.here.emplace(self_, source->scope);
      if (source->scope.thread == &victim_) taken.here->enlist();
    }
    if (may_take) {
      keep_request_if_needed(point, is_awaited);
      return std::nullopt;
    }
    if (!is_awaited) return std::nullopt;
    if (find_work(point) == nullptr || !admits_workers()) {
      point.transition_to_idle();
      return std::nullopt;
    }
    declined_ = declined_ || declines;
    return request_for(point, seat_);
  }

  void work_on(theft& taken, batch_sizer& sizer) noexcept {
    // In an arena of two, the victim has the other slot.
    const bool has_room_for_more =
        request_ && (seat_ == nullptr || tbb::this_task_arena::max_concurrency() > 2);
    std::optional<relays> others;
    if (has_room_for_more) others.emplace(self_, *request_, taken.is_queue_deep ? 2 : 1);
    work_as(*taken.here, taken.work, stay::while_it_pays, sizer, leave_by_);
    if (others && !others->take_back()) request_->is_awaited = false;
    history = sizer.history();
  }

  void look_again(const scope_node& scope, const batch_sizer& sizer) noexcept {
    const thread_guard guard(victim_);
    if (const auto [point, is_awaited] = end_request(); point != nullptr) {
      if (!is_awaited && !sizer.has_paid()) return;
      const lane* const source = keep_request_if_needed(*point, is_awaited);
      if (source != nullptr &&
          (source != &scope.own_lane || !sizer.leaves_to_owner(source->queue.size()))) {
        return;
      }
    }
    if (sizer.time() >= leave_by_) return;
    // Waiting for the owner's next offer spawns no TBB task, so allow two unprofitable rounds.
    if (sizer.has_paid() || (sizer.shows_promise() && unpaid_lingers_++ < 2)) backoff_.linger();
  }

  // A worker makes way for enqueued tasks. A thread that is waiting for tasks of its own would
  // never take the request from that queue again, so it leaves it in its deque.
  void hand_back() noexcept {
    if (!admits_workers()) {
      const thread_guard guard(victim_);
      if (const auto [point, is_awaited] = end_request(); point != nullptr && is_awaited) {
        point->transition_to_idle();
      }
      return;
    }
    const steal_request request = *std::exchange(request_, std::nullopt);
    if (!takes_enqueued_) return take_up_later(self_, request);
    send_to_shared_queue(request);
    own_stay.end(time_slice_);
  }

  // The caller of the rest holds the victim's lock.

  // The steal point with this id, if it is still there.
  steal_point* arrive_at(std::uint64_t id, bool is_awaited) noexcept {
    tree_link* const base = id != 0 ? victim_.find(id) : nullptr;
    steal_point* const point = base != nullptr ? lane_of(*base)->offers : nullptr;
    if (point != nullptr && is_awaited) point->transition_to_carried();
    return point;
  }

  std::pair<steal_point*, bool> end_request() noexcept {
    const std::optional<steal_request> request = std::exchange(request_, std::nullopt);
    if (!request) return {};
    return {arrive_at(request->id, request->is_awaited), request->is_awaited};
  }

  // Returns the lane that it is needed for, or null.
  const lane* keep_request_if_needed(steal_point& point, bool is_awaited) noexcept {
    const lane* const source = find_work(point);
    if (source != nullptr) {
      request_ = request_for(point, seat_, is_awaited);
    } else if (is_awaited) {
      point.transition_to_idle();
    }
    return source;
  }

  thread_state& self_;
  thread_state& victim_;
  bridge::seat seat_;
  bool takes_enqueued_;  // whether the TBB loop beneath it is believed to
  nanoseconds time_slice_;
  steal_backoff backoff_;
  std::optional<steal_request> request_;  // set while it means to come back
  instant leave_by_ = never;
  int unpaid_lingers_ = 0;
  bool declined_ = false;
};

bool try_to_serve(const steal_request& request, bool takes_enqueued) noexcept {
  if (thread_state* const self = try_this_thread()) {
    count_up(self->requests_served);
    return thief(*self, request, takes_enqueued).run();
  }
  if (admits_workers()) send_to_shared_queue(request);
  return false;
}

}  // namespace

void serve_spawned(const steal_request& request) noexcept {
  if (request.was_recalled) return watch_after_recall(request);
  // Only a thread's outermost TBB loop takes enqueued tasks, and oneTBB does not tell which that
  // is. But it is the one that is least deep in the stack. A wrong guess only costs this thread's
  // help.
  [[gnu::tls_model("initial-exec")]] thread_local constinit std::uintptr_t outermost = 0;
  const std::uintptr_t here = stack_position();
  outermost = std::max(outermost, here);
  try_to_serve(request, here == outermost);
}

void serve_enqueued(const steal_request& request) noexcept {
  if (!try_to_serve(request, true)) stand_back();
}

}  // namespace taskscope::detail
