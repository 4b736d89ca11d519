#include "sched/turn_policy.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

namespace taskscope::detail {
namespace {

constexpr std::array all_kinds{claim_kind::relief, claim_kind::help, claim_kind::resume,
                               claim_kind::start};

// Of two claims of one rank, the lesser is served first.
auto place_of(const core_claim& wanted) noexcept {
  return std::tuple(!is_large(wanted.level) && wanted.kind == claim_kind::help, wanted.order,
                    wanted.kind);
}

rank first_of(unsigned ranks) noexcept { return static_cast<rank>(std::countr_zero(ranks)); }

}  // namespace

void turn_policy::push(core_claim& wanted) noexcept {
  intrusive_list<core_claim>& line = queues_[wanted.level][index(wanted.kind)];
  core_claim* before = line.back();
  if (before != nullptr && wanted.order < line.front()->order) before = nullptr;
  while (before != nullptr && before->order > wanted.order) before = line.previous(*before);
  line.insert_after(before, wanted);
  ++counts_[wanted.level][index(wanted.kind)];
  ++totals_[index(wanted.kind)];
  waiting_ |= set_of(wanted.level);
}

void turn_policy::erase(core_claim& wanted) noexcept {
  queues_[wanted.level][index(wanted.kind)].erase(wanted);
  --totals_[index(wanted.kind)];
  --counts_[wanted.level][index(wanted.kind)];
  if (std::ranges::max(counts_[wanted.level]) == 0) {
    waiting_ &= static_cast<rank_set>(~set_of(wanted.level));
  }
}

core_claim* turn_policy::best_of(rank level) const noexcept {
  core_claim* found = nullptr;
  for (const claim_kind kind : all_kinds) {
    if (count(level, kind) == 0) continue;
    core_claim* const first = queue(level, kind).front();
    if (found == nullptr || place_of(*first) < place_of(*found)) found = first;
  }
  return found;
}

core_claim* turn_policy::best() const noexcept {
  core_claim* found = boosted_ ? best_of(*boosted_) : nullptr;
  for (unsigned left = waiting_; found == nullptr && left != 0; left &= left - 1) {
    found = best_of(first_of(left));
  }
  return found;
}

core_claim* turn_policy::best(claim_kind kind) const noexcept {
  core_claim* found = boosted_ ? queue(*boosted_, kind).front() : nullptr;
  for (unsigned left = waiting_; found == nullptr && left != 0; left &= left - 1) {
    found = queue(first_of(left), kind).front();
  }
  return found;
}

std::size_t turn_policy::size() const noexcept {
  std::size_t sum = 0;
  for (const claim_kind kind : all_kinds) sum += allowed_[index(kind)] ? size(kind) : 0;
  return sum;
}

turn_policy::pressure turn_policy::who_gives_way(std::size_t covered) const noexcept {
  pressure found;
  if (waiting_ == 0) return found;
  const auto needs = [this](rank level) {
    return count(level, claim_kind::relief) + count(level, claim_kind::resume) +
           count(level, claim_kind::start);
  };
  const std::size_t boosted = boosted_ ? needs(*boosted_) + count(*boosted_, claim_kind::help) : 0;
  std::size_t ahead = 0;  // claims of better ranks
  std::size_t help_ahead = 0;
  for (rank level = 0; level != rank_count; ++level) {
    // An owner sleeps to let others be helped only if their priority is higher.
    if (!is_large(level)) ahead += std::exchange(help_ahead, 0);
    const std::size_t own_needs = needs(level);
    if (level != boosted_) {
      // Small requests soon end or prove large, so a boost waits for them.
      const std::size_t boost = is_large(level) && level < boosted_ ? boosted : 0;
      if (ahead + boost > covered) found.owners |= set_of(level);
      if (ahead + boost + help_ahead != 0) found.helpers |= set_of(level);
    }
    if (!is_large(level) && own_needs != 0) found.helpers |= set_of(level);
    ahead += own_needs;
    help_ahead += count(level, claim_kind::help);
  }
  return found;
}

void turn_policy::tick(rank_set running) noexcept {
  const unsigned passed_over = waiting_ & ~(running | std::exchange(served_, 0));
  for (rank level = 0; level != rank_count; ++level) {
    unsigned& ticks = ticks_passed_over_[level];
    ticks = (passed_over & set_of(level)) != 0 ? ticks + 1 : 0;
  }
  // A boost lasts until it has been of use, unless another rank has waited as long meanwhile.
  if (boosted_ && ticks_passed_over_[*boosted_] == 0) boosted_.reset();
  const auto* const longest = std::ranges::max_element(ticks_passed_over_);
  if (*longest < most_ticks_passed_over) return;
  boosted_ = static_cast<rank>(longest - ticks_passed_over_.data());
  ticks_passed_over_[*boosted_] = 0;
}

}  // namespace taskscope::detail
