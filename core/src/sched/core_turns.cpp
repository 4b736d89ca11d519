#include "sched/core_turns.hpp"

#include <cassert>
#include <chrono>
#include <mutex>
#include <new>
#include <utility>

namespace taskscope::detail {

bool core_turns::offer(request_share& request, const steal_request& work) noexcept {
  try {
    const std::lock_guard lock(request.offers_lock);
    request.offers.push_back(work);
    if (request.offers.size() > 1) return true;  // whoever added the first sees to the claim
  } catch (const std::bad_alloc&) {
    return false;
  }
  const guard lock(*this);
  const std::lock_guard offers(request.offers_lock);
  update_help_claim(request, !request.offers.empty());
  return true;
}

steal_request core_turns::take_offer(request_share& request) noexcept {
  const std::lock_guard lock(request.offers_lock);
  const steal_request oldest = request.offers.front();
  request.offers.erase(request.offers.begin());
  if (request.kind == claim_kind::relief) last_relief_ = now();
  policy_.grant(request);
  request.is_queued = false;
  update_help_claim(request, !request.offers.empty());
  return oldest;
}

void core_turns::update_help_claim(request_share& request, bool wanted) noexcept {
  assert(lock_.is_locked());
  if (request.is_queued) policy_.erase(request);
  request.kind = request.declared_waits != 0 ? claim_kind::relief : claim_kind::help;
  request.level = request.standing.load(std::memory_order_relaxed);
  // Where small requests are over so soon, help gains them less than it costs the large.
  constexpr std::chrono::microseconds worth_helping{250};
  if (request.kind == claim_kind::help &&
      size_bound.load(std::memory_order_relaxed) < worth_helping) {
    request.level = as_large(request.level);
  }
  request.is_queued = wanted && !request.has_ended;
  if (!request.is_queued) return;
  if (request.kind == claim_kind::relief && policy_.size(claim_kind::relief) == 0)
    last_relief_ = now();
  policy_.push(request);
}

void core_turns::mark_large(request_share& request) noexcept {
  request.standing.store(as_large(request.standing.load()), std::memory_order_relaxed);
  update_help_claim(request, request.is_queued);
}

void core_turns::forget(request_share& request) noexcept {
  request.has_ended = true;
  update_help_claim(request, false);
}

void core_turns::count_declared_wait(const turn& waiter, int change) noexcept {
  if (waiter.request == nullptr) return;
  waiter.request->declared_waits += static_cast<unsigned>(change);
  update_help_claim(*waiter.request, waiter.request->is_queued);
  if (!waiter.is_helper) return;
  waiting_helpers_ += change;
  limit_helpers();
}

void core_turns::count_helper(int change) noexcept {
  helpers_ += change;
  limit_helpers();
}

// Each helper that waits is replaced by another thread. These are the limits of spare threads.
void core_turns::limit_helpers() noexcept {
  const bool has_room = waiting_helpers_ < 1024 && helpers_ < 4096;
  policy_.allow(claim_kind::help, has_room);
  policy_.allow(claim_kind::relief, has_room);
}

core_claim* core_turns::next_claim() noexcept {
  assert(lock_.is_locked());
  if (std::exchange(is_relief_overdue_, false)) {
    if (core_claim* const overdue = policy_.best(claim_kind::relief)) return overdue;
  }
  core_claim* const best = held_ < limit() ? policy_.best() : nullptr;
  return best != nullptr && best->kind != claim_kind::resume ? best : nullptr;
}

void core_turns::request(turn& wanted) noexcept {
  assert(lock_.is_locked() && wanted.current() == turn::stage::none);
  if (const request_share* const of = wanted.request) {
    wanted.level = of->standing.load(std::memory_order_relaxed);
    // Waking a helper is better than starting another for the same request. Requests have even
    // numbers, so one less puts it just ahead of that request's claim for help.
    wanted.order = of->order - (wanted.is_helper ? 1 : 0);
  } else {
    wanted.order = ++spares_seen_;
  }
  wanted.since_ = now();
  wanted.core.store(turn::no_core, std::memory_order_relaxed);
  wanted.stage_.store(turn::stage::waiting);
  policy_.push(wanted);
}

void core_turns::seize(turn& wanted) noexcept {
  assert(lock_.is_locked());
  if (wanted.current() == turn::stage::held) return;
  if (wanted.current() == turn::stage::waiting) policy_.grant(wanted);
  wanted.quiet_ticks_ = 0;
  holders_.push_back(wanted);
  wanted.is_surplus.store(++held_ > limit(), std::memory_order_relaxed);
  wanted.stage_.store(turn::stage::held, std::memory_order_release);
}

void core_turns::give_up(turn& held) noexcept {
  assert(lock_.is_locked());
  if (held.current() == turn::stage::waiting) {
    policy_.erase(held);
  } else if (held.current() == turn::stage::held) {
    holders_.erase(held);
    --held_;
  }
  if (std::exchange(held.is_intruder_, false)) --intruders_;
  held.stage_.store(turn::stage::none, std::memory_order_relaxed);
}

bool core_turns::can_a_helper_give_way(const turn& asker) const noexcept {
  for (const core_claim* next = holders_.front(); next != nullptr; next = holders_.next(*next)) {
    const auto& other = static_cast<const turn&>(*next);
    if (&other == &asker || !other.is_helper) continue;
    const rank level = other.request->standing.load(std::memory_order_relaxed);
    if ((pressure().helpers & set_of(level)) != 0) return true;
  }
  return false;
}

os::core_set core_turns::busy_cores() const noexcept {
  os::core_set busy;
  for (const core_claim* next = holders_.front(); next != nullptr; next = holders_.next(*next)) {
    const std::size_t core = static_cast<const turn*>(next)->core.load(std::memory_order_relaxed);
    if (core != turn::no_core) busy.set(core);
  }
  return busy;
}

void core_turns::note_arrival() noexcept {
  std::size_t& waited_for = old_calls_ != 0 ? old_calls_ : new_calls_;
  if (waited_for != 0) --waited_for;  // else the timer had given it up
}

void core_turns::note_failed_call(bool is_final) noexcept {
  note_arrival();
  is_tbb_slow_ = !is_final;
  if (is_final) can_call_ = false;
}

bool core_turns::needs_call() const noexcept {
  return can_call_ && held_ + calls() < limit() + (is_relief_overdue_ ? 1 : 0) &&
         calls() < policy_.size() - policy_.size(claim_kind::resume);
}

core_turns::turn* core_turns::next_to_wake() const noexcept {
  if (held_ >= limit() || policy_.size(claim_kind::resume) == 0) return nullptr;
  // Better claims come first, as far as threads can be called for them.
  const bool is_due =
      policy_.best()->kind == claim_kind::resume || (held_ + calls() < limit() && !needs_call());
  return is_due ? static_cast<turn*>(policy_.best(claim_kind::resume)) : nullptr;
}

// Wakes and calls are made without the lock, since the thread that they bring may take this core.
void core_turns::dispatch_and_unlock(dispatcher who) noexcept {
  for (bool has_more = true; has_more;) {
    count_up(locks_taken);
    thread_source::call call;
    if (turn* const next = next_to_wake()) {
      if (next->signal.is_sleeping()) next->place.keep_off(next->thread_, busy_cores());
      seize(*next);
      call.wake = next->signal.begin_raise();  // it is still there: give_up() takes the lock
    } else if (needs_call()) {
      ++new_calls_;
      call = threads_->prepare_call(who, std::exchange(is_tbb_slow_, false));
    }
    has_more = next_to_wake() != nullptr || needs_call();
    // With no thread to be had, an owner would give way to nobody.
    const turn_policy::pressure next =
        can_call_ ? policy_.who_gives_way(calls()) : turn_policy::pressure{};
    if (next != pressure()) pressure_.store(next, std::memory_order_relaxed);
    if (policy_.size() != 0) keep_watch();
    lock_.unlock();
    call.wake.deliver();
    if (call.make != nullptr) call.make(call.argument);
    if (has_more) lock_.lock();
  }
}

}  // namespace taskscope::detail
