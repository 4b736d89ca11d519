#include "tree/guest.hpp"

#include <cassert>
#include <utility>

#include "tree/thread_state.hpp"

namespace taskscope::detail {

// A walk that has passed the scope's lock has missed this guest, but what it did is visible now.
void guest::enlist() noexcept {
  assert(scope.thread->lock.is_locked());
  enlisted_ = true;
  scope.mark_for_reset();
  scope.guests.push_front(*this);
}

void guest::attach() noexcept {
  if (std::exchange(linked_, true)) return;
  if (!enlisted_) {
    const thread_guard guard(*scope.thread);
    enlist();
  }
  thread->lock.unbias();  // the scope's joiner is likely to come by
  const owner_guard guard(*thread);
  thread->link(*this);
}

void guest::unlink() noexcept {
  const owner_guard guard(*thread);
  thread->unlink(*this);
}

void guest::delist(thread_guard& guard) noexcept {
  guard.wait_for_zero(pins);
  scope.guests.erase(*this);
}

void guest::unlink_and_delist() noexcept {
  unlink();
  thread_guard guard(*scope.thread);
  delist(guard);
}

helper::helper(thread_state& here, scope_node& of) noexcept
    : guest(link_kind::helper, here, of, of.line()),
      own_lineage(of.line()),
      own_lane(*this, of, of) {
  own_offers.begin(own_lane, own_lineage.offers);
  own_lane.offers = own_lineage.offers = &own_offers;
  own_lane.task.inherited = &own_lineage;
}

bool is_in_subtask(const thread_state& self) noexcept {
  for (tree_link* next = self.top; next != &self.bottom; next = next->below) {
    if (const lane* const found = lane_of(*next); found != nullptr && found->is_running()) {
      return true;
    }
  }
  return self.running->hook;
}

}  // namespace taskscope::detail
