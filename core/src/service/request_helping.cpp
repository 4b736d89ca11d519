#include "service/request_helping.hpp"

#include <chrono>

#include "sched/offering.hpp"
#include "sched/steal_backoff.hpp"
#include "sched/stealing.hpp"

namespace taskscope::detail {

void help_request(thread_state& self, request_share& request, const steal_request& offer) noexcept {
  // After this it asks the service again, since an older request of its rank may want help.
  constexpr std::chrono::milliseconds time_slice{1};
  [[gnu::tls_model("initial-exec")]] thread_local constinit steal_history history;

  steal_backoff backoff(offer);
  batch_sizer sizer = backoff.wait(self, history.queued);
  stolen_batch work;
  bool has_more = false;
  {
    thread_state& victim = *offer.victim;
    const thread_guard guard(victim);
    tree_link* const base = victim.find(offer.id);
    if (base == nullptr) return backoff.report(false);
    steal_point& point = *lane_of(*base)->offers;
    if (lane* const source = find_work(point, search_order_for(victim))) {
      work = steal(*source, sizer.begin(source->queue.front().ops, source->queue.size(), history));
    }
    has_more = find_work(point) != nullptr;
    if (!has_more) point.transition_to_idle();
  }
  if (has_more) post_offer(request, offer);  // which may bring another helper
  if (work) {
    helper here(self, *work.scope);
    work_as(here, work, stay::while_it_pays, sizer, sizer.time() + time_slice);
    leave(here);
    history = sizer.history();
  }
  backoff.report(sizer.has_paid());
}

}  // namespace taskscope::detail
