#include <algorithm>
#include <cstdint>
#include <taskscope/snapshot.hpp>
#include <unordered_map>
#include <utility>

#include "report/messages.hpp"
#include "report/snapshot_source.hpp"
#include "tree/guest.hpp"
#include "tree/scope_node.hpp"
#include "tree/thread_state.hpp"

namespace taskscope {

using namespace detail;

namespace {

struct entry {
  std::uint64_t id;
  scope_info info;
};

// Keyed by the parent's id, with 0 for the roots. A scope whose parent was missed is never reached.
using families = std::unordered_map<std::uint64_t, std::vector<entry>>;

void count_subtasks(scope_node& scope, scope_info& info) noexcept {
  constexpr auto relaxed = std::memory_order_relaxed;
  const auto count = [&](const lane* worker) {
    if (worker == nullptr) return;
    info.finished += worker->finished.load(relaxed);
    if (worker->current.load(relaxed) != nullptr) ++info.running;
  };
  count(&scope.own_lane);
  for (guest* next = scope.guests.front(); next != nullptr; next = scope.guests.next(*next)) {
    count(lane_of(*next));
  }
  info.finished += scope.finished_elsewhere.load(relaxed);
  info.forked = scope.forked.load(relaxed);
}

// The caller holds the lock of the node's thread.
scope_info read(cancel_scope& node, instant time) {
  scope_info info;
  info.name = name_of(node);
  info.location = node.site.location;
  info.age = std::max(time - node.opened, nanoseconds::zero());
  if (const instant due = node.cancellation.deadline(); due != never) {
    info.time_left = saturating_add(due, -time.time_since_epoch()).time_since_epoch();
  }
  info.cancelled = optional_reason(node.cancellation.recorded());
  if (node.kind == link_kind::scope) count_subtasks(static_cast<scope_node&>(node), info);
  return info;
}

std::uint64_t listed_parent(const cancel_scope& node) noexcept {
  // The scopes of one task lie next to each other in its thread's list, but for listeners.
  tree_link* below = node.below;
  while (below != nullptr && below->kind == link_kind::listener) below = below->below;
  const cancel_scope* const before = below != nullptr ? scope_of(*below) : nullptr;
  if (before != nullptr && owner_at(before->opened_at) == owner_at(node.opened_at)) {
    return before->id;
  }
  return node.parent != nullptr ? node.parent->id : 0;
}

std::vector<entry> take_family(families& all, std::uint64_t parent) {
  auto found = all.extract(parent);
  return found ? std::move(found.mapped()) : std::vector<entry>{};
}

std::vector<scope_info> build(families& all, std::uint64_t parent, std::size_t depth) {
  std::vector<entry> level = take_family(all, parent);
  std::vector<scope_info> built;
  for (std::size_t index = 0; index != level.size(); ++index) {
    built.push_back(std::move(level[index].info));
    if (depth < max_snapshot_depth) {
      built.back().children = build(all, level[index].id, depth + 1);
    } else {
      std::ranges::move(take_family(all, level[index].id), std::back_inserter(level));
    }
  }
  return built;
}

}  // namespace

std::vector<scope_info> snapshot() {
  families all;
  for (thread_state* thread = first_known_thread(); thread != nullptr;
       thread = thread->next_known) {
    const thread_guard guard(*thread, fence_for_all_threads);
    const instant time = now();
    for (tree_link* next = thread->bottom.above; next != nullptr; next = next->above) {
      if (cancel_scope* const node = scope_of(*next)) {
        all[listed_parent(*node)].push_back({node->id, read(*node, time)});
      }
    }
  }
  std::vector<scope_info> roots = build(all, 0, 1);
  snapshot_source::add_all_to(roots);
  return roots;
}

}  // namespace taskscope
