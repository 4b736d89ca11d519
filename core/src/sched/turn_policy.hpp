#pragma once

// Who gets the next core, and who should give one up. It has no lock, clock or thread, so
// bench/requests/simulation.cpp can run it on any number of cores.
//
// Claims are served by rank: by priority, and within one the requests that have not proved large
// come first. Within a rank the older request comes first, with one exception. Helping a small
// request comes after starting another, since moving subtasks between cores costs throughput.
//
// A rank that has been passed over for 15 ticks is boosted: it comes first until the end of the
// tick in which it is next served.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <taskscope/priority.hpp>

#include "os/intrusive_list.hpp"
#include "os/time.hpp"

namespace taskscope::detail {

/// 0 is the best.
using rank = unsigned;
inline constexpr rank rank_count = 6;

constexpr rank rank_of(priority level, bool is_large) noexcept {
  return 2 * (static_cast<rank>(priority::high) - static_cast<rank>(level)) + (is_large ? 1 : 0);
}

constexpr priority priority_of(rank level) noexcept {
  return static_cast<priority>(static_cast<rank>(priority::high) - level / 2);
}

constexpr rank as_large(rank level) noexcept { return level | 1U; }
constexpr bool is_large(rank level) noexcept { return level % 2 == 1; }

/// One bit for each rank.
using rank_set = std::uint8_t;
constexpr rank_set set_of(rank level) noexcept { return static_cast<rank_set>(1U << level); }

/// Of a large request's claims, the earlier kind is served first. So a thread that can steal does,
/// and one that has given way sleeps until its queue is empty.
enum class claim_kind : std::uint8_t {
  relief,  // subtasks are queued, and a thread of their request is in a declared wait
  help,    // subtasks are queued
  resume,  // a thread wants to go on
  start,   // a request has not begun
};

/// Something that wants a core. It may not change while it is queued.
struct core_claim : list_member<core_claim> {
  claim_kind kind = claim_kind::resume;
  rank level = 0;
  std::uint64_t order = 0;  // its request's place in order of arrival
};

class turn_policy {
 public:
  /// The ranks whose threads should give up their cores.
  struct pressure {
    rank_set helpers = 0;  // those between stolen batches, who can turn to other work in place
    rank_set owners = 0;   // those in the middle of the user's code, who must sleep

    friend bool operator==(pressure, pressure) = default;
  };

  void push(core_claim& wanted) noexcept;
  void erase(core_claim& wanted) noexcept;

  /// Erases a claim that gets a core.
  void grant(core_claim& wanted) noexcept {
    erase(wanted);
    served_ |= set_of(wanted.level);
  }

  /// Claims of a kind that is not allowed stay queued, but are passed over.
  void allow(claim_kind kind, bool is_allowed) noexcept { allowed_[index(kind)] = is_allowed; }

  /// The claim to serve next, or null.
  [[nodiscard]] core_claim* best() const noexcept;

  /// The same among those of one kind, allowed or not.
  [[nodiscard]] core_claim* best(claim_kind kind) const noexcept;

  /// The claims of one kind and rank, in order.
  [[nodiscard]] const intrusive_list<core_claim>& queue(rank level,
                                                        claim_kind kind) const noexcept {
    return queues_[level][index(kind)];
  }

  /// How many allowed claims there are, and how many of one kind.
  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] std::size_t size(claim_kind kind) const noexcept { return totals_[index(kind)]; }

  /// `covered` claims already have a core waiting for them, and a thread on its way.
  [[nodiscard]] pressure who_gives_way(std::size_t covered) const noexcept;

  /// To be called about once a millisecond while there are claims, with the ranks that have cores.
  void tick(rank_set running) noexcept;

 private:
  static constexpr std::size_t kind_count = 4;
  static constexpr unsigned most_ticks_passed_over = 15;

  static constexpr std::size_t index(claim_kind kind) noexcept {
    return static_cast<std::size_t>(kind);
  }

  [[nodiscard]] core_claim* best_of(rank level) const noexcept;
  [[nodiscard]] std::size_t count(rank level, claim_kind kind) const noexcept {
    return allowed_[index(kind)] ? counts_[level][index(kind)] : 0;
  }

  std::array<std::size_t, kind_count> totals_{};
  std::array<bool, kind_count> allowed_{true, true, true, true};
  rank_set waiting_ = 0;  // those with any claim
  rank_set served_ = 0;   // since the last tick
  std::optional<rank> boosted_;
  std::array<std::array<std::uint32_t, kind_count>, rank_count> counts_{};
  std::array<std::array<intrusive_list<core_claim>, kind_count>, rank_count> queues_;
  std::array<unsigned, rank_count> ticks_passed_over_{};
};

}  // namespace taskscope::detail
