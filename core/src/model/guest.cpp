#include "model/guest.hpp"

#include "model/scope_node.hpp"
#include "model/thread_state.hpp"

namespace taskscope::detail {

guest::guest(lane_kind role, thread_state& here, scope_node& of, const lineage& from) noexcept
    : own_lineage(from), own_station(*this, of.context) {
  kind = role;
  thread = &here;
  scope = &of;
  own_station.begin(from.outlet, nullptr, here.current_dispatcher());
  outlet = own_lineage.outlet = &own_station;
  own_lineage.heir = role == lane_kind::heir ? this : nullptr;
  task = {.group = &of.context,
          .inherited = &own_lineage,
          .canceller = this,
          .host = of.task.host,
          .enclosing = &of,
          .local = true};
}

// A walk that has passed the scope's lock has missed this guest, but what it did is visible now.
void guest::enlist() noexcept {
  enlisted = true;
  scope->mark_for_cleaning();
  next = std::exchange(scope->first_guest, this);
  if (next != nullptr) next->previous = this;
}

void guest::attach() noexcept {
  if (std::exchange(attached, true)) return;
  if (!enlisted) {
    const thread_guard guard(*scope->thread);
    enlist();
  }
  thread->lock.unbias();  // the scope's joiner is likely to come by
  const owner_guard guard(*thread);
  thread->link(*this);
  if (kind == lane_kind::heir) floor = this;
}

void guest::detach() noexcept {
  if (!attached) return;
  {
    const owner_guard guard(*thread);
    thread->unlink(*this);
  }
  wake_signal::delivery wake;
  {
    thread_guard guard(*scope->thread);
    guard.wait_for_zero(pins);
    (previous != nullptr ? previous->next : scope->first_guest) = next;
    if (next != nullptr) next->previous = previous;
    if (const std::size_t count = finished.load(std::memory_order_relaxed); count != 0) {
      scope->finished_elsewhere.fetch_add(count, std::memory_order_relaxed);
    }
    if (kind == lane_kind::helper) wake = scope->release_locked();
  }
  wake.deliver();
}

}  // namespace taskscope::detail
