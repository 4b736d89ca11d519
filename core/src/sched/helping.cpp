#include "sched/helping.hpp"

#include <chrono>

#include "sched/algorithm_help.hpp"
#include "sched/arena_access.hpp"
#include "sched/offering.hpp"
#include "sched/stealing.hpp"
#include "tree/tree_walk.hpp"

namespace taskscope::detail {
namespace {

class search {
 public:
  explicit search(const search_plan& plan) noexcept : plan_(plan) {}

  bool visit(tree_link& link) noexcept {
    if (lane* const runs = lane_of(link)) return visit_lane(*runs);
    if (link.kind != link_kind::listener) return false;
    const bridge::context* const group = static_cast<listener_link&>(link).group;
    if (group == nullptr || !bridge::has_children(*group)) return false;
    tree_link* beneath = link.below;
    while (beneath != nullptr && lane_of(*beneath) == nullptr) beneath = beneath->below;
    if (beneath != nullptr && lane_of(*beneath) == last_) note_algorithm(*lane_of(*beneath));
    return false;
  }

  findings found;

 private:
  prospects& prospects_in(const lane& runs) noexcept {
    return runs.task.inherited->domain == plan_.domain ? found.own : found.agents;
  }

  bool visit_lane(lane& runs) noexcept {
    const void* const domain = runs.task.inherited->domain;
    const bool is_own = domain == plan_.domain;
    if (!is_own && domain != plan_.agents_domain) return false;
    last_ = nullptr;
    if (can_steal(runs)) {
      prospects_in(runs).has_subtask = true;
      // A helper's queue is one batch, and is not come back to.
      if (is_own) found.work = steal(runs, runs.is_helper() ? unlimited : 1);
      return is_own;
    }
    runs.offers->ask_for_notice();
    const thread_state& thread = runs.thread();
    if (!runs.is_running() || thread.has_private_arena || (is_own && !plan_.has_slot)) return false;
    if (thread.blocked != 0) {
      runs.has_waiting_joiner = true;
      return false;
    }
    last_ = &runs;
    prospects_in(runs).may_get_algorithm = true;
    if (bridge::has_children(*runs.task.group) || plan_.assumes_algorithms) note_algorithm(runs);
    return false;
  }

  // The last such lane on a thread is the innermost, which is the one that is running.
  void note_algorithm(lane& runs) noexcept {
    runs.has_waiting_joiner = true;
    prospects_in(runs).algorithm = runs.isolation();
  }

  const search_plan& plan_;
  const lane* last_ = nullptr;  // the lane visited last, if at work. Only compared: it may be gone
};

}  // namespace

findings search_below(scope_node& scope, const search_plan& plan) noexcept {
  search below(plan);
  thread_guard guard(*scope.thread);
  walk(guard, scope, [&](tree_link& next) { return below.visit(next); });
  return below.found;
}

void work_as_agent(scope_node& scope, thread_state& self) noexcept {
  constexpr std::chrono::microseconds spin_time{50};
  advertise(scope);  // forks could not be offered while the arena was out of reach
  wake_signal& signal = scope.rules->arena->agent_signal();
  const search_plan plan{.domain = scope.line().domain,
                         .has_slot = true,
                         .assumes_algorithms = !bridge::can_see_children()};
  const auto is_alone = [&] { return scope.holds() == 1; };
  for (algorithm_help algorithms;;) {
    signal.take();
    const findings found = search_below(scope, plan);
    if (found.work) {
      help_with(self, found.work, stay::while_there_is_work);
    } else if (found.own.algorithm != 0) {
      if (!algorithms.run(signal, found.own.algorithm)) return;
    } else if (is_alone() ||
               !spin_for(spin_time, [&] { return signal.is_raised() || is_alone(); })) {
      return;
    }
  }
}

}  // namespace taskscope::detail
