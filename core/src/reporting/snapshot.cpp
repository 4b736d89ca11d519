#include <algorithm>
#include <cstdint>
#include <taskscope/snapshot.hpp>
#include <unordered_map>
#include <utility>

#include "model/guest.hpp"
#include "model/scope_node.hpp"
#include "model/thread_state.hpp"
#include "reporting/messages.hpp"

namespace taskscope {

using namespace detail;

namespace {

struct entry {
  std::uint64_t id;
  scope_info info;
};

// Keyed by the parent's id, with 0 for the roots. A scope whose parent was missed is never reached.
using families = std::unordered_map<std::uint64_t, std::vector<entry>>;

// The caller holds the lock of the node's thread.
scope_info read(const scope_node& node, instant time) {
  constexpr auto relaxed = std::memory_order_relaxed;
  scope_info info;
  info.name = name_of(node);
  info.location = node.site.location;
  info.age = std::max(time - node.opened, nanoseconds::zero());
  if (const instant due = node.deadline.load(relaxed); due != never) {
    info.time_left = saturating_add(due, -time.time_since_epoch()).time_since_epoch();
  }
  info.cancelled = optional_reason(node.why.load(relaxed));
  const auto count = [&](const lane& worker) {
    info.finished += worker.finished.load(relaxed);
    if (worker.current.load(relaxed) != nullptr) ++info.running;
  };
  count(node);
  for (const guest* next = node.first_guest; next != nullptr; next = next->next) count(*next);
  info.finished += node.finished_elsewhere.load(relaxed);
  info.forked = node.forked.load(relaxed);
  return info;
}

std::uint64_t listed_parent(const scope_node& node) noexcept {
  // The scopes of one task lie next to each other in its thread's list.
  const lane& before = *node.below;
  if (before.scope != nullptr && !before.is_guest() &&
      owner_at(before.scope->opened_at) == owner_at(node.opened_at)) {
    return before.id;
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
    const thread_guard guard(*thread);
    const instant time = now();
    for (const lane* next = thread->bottom.above; next != nullptr; next = next->above) {
      if (next->kind != lane_kind::scope && next->kind != lane_kind::region) continue;
      all[listed_parent(*next->scope)].push_back({next->id, read(*next->scope, time)});
    }
  }
  return build(all, 0, 1);
}

}  // namespace taskscope
