#include "sched/turn_policy.hpp"

#include <doctest/doctest.h>

#include <cstdint>
#include <deque>
#include <vector>

namespace turn_policy_tests {

using namespace taskscope::detail;
using taskscope::priority;
using enum claim_kind;
using orders = std::vector<std::uint64_t>;

constexpr rank high_small = rank_of(priority::high, false);
constexpr rank high_large = rank_of(priority::high, true);
constexpr rank small = rank_of(priority::normal, false);
constexpr rank large = rank_of(priority::normal, true);
constexpr rank low_small = rank_of(priority::low, false);
constexpr rank low_large = rank_of(priority::low, true);

struct queue : turn_policy {
  core_claim& add(rank level, claim_kind kind, std::uint64_t order) {
    core_claim& added = claims.emplace_back();
    added.level = level;
    added.kind = kind;
    added.order = order;
    push(added);
    return added;
  }

  orders serve_all() {
    orders served;
    while (core_claim* const next = best()) {
      served.push_back(next->order);
      grant(*next);
    }
    return served;
  }

  void tick_times(int count, rank running) {
    for (int done = 0; done != count; ++done) tick(set_of(running));
  }

  [[nodiscard]] bool owner_gives_way(rank level, std::size_t covered = 0) const {
    return (who_gives_way(covered).owners & set_of(level)) != 0;
  }

  [[nodiscard]] bool helper_gives_way(rank level) const {
    return (who_gives_way(0).helpers & set_of(level)) != 0;
  }

  std::deque<core_claim> claims;
};

TEST_CASE("with no claim nobody is served, and nobody gives way") {
  queue policy;
  policy.erase(policy.add(high_small, start, 1));
  CHECK(policy.best() == nullptr);
  CHECK(policy.size() == 0);
  CHECK((policy.who_gives_way(0) == turn_policy::pressure{}));
}

TEST_CASE("claims are served by priority, and within one the small before the large") {
  queue policy;
  std::uint64_t order = 0;
  for (const rank level : {low_large, low_small, large, small, high_large, high_small}) {
    policy.add(level, resume, ++order);
  }
  CHECK(policy.serve_all() == orders{6, 5, 4, 3, 2, 1});
}

TEST_CASE("within a rank the older request is served first, in whatever order claims came") {
  queue policy;
  for (const std::uint64_t order : {5U, 9U, 1U, 7U, 3U}) policy.add(small, resume, order);
  policy.add(small, start, 8);
  policy.add(small, relief, 2);
  policy.erase(policy.add(small, resume, 4));
  CHECK(policy.serve_all() == orders{1, 2, 3, 5, 7, 8, 9});
}

TEST_CASE("a small request is helped only after others have started, unless it is waiting") {
  queue policy;
  policy.add(small, help, 1);
  policy.add(small, relief, 2);
  policy.add(small, start, 3);
  policy.add(large, help, 4);
  policy.add(large, resume, 5);
  CHECK(policy.serve_all() == orders{2, 3, 1, 4, 5});
}

TEST_CASE("a large request's queued subtasks come before its thread that has given way") {
  queue policy;
  const core_claim& sleeper = policy.add(large, resume, 1);
  const core_claim& subtasks = policy.add(large, help, 1);
  CHECK(policy.best() == &subtasks);
  CHECK(policy.best(resume) == &sleeper);
}

TEST_CASE("claims of a kind that is not allowed keep their place, and press on nobody") {
  queue policy;
  const core_claim& held_back = policy.add(high_small, start, 1);
  policy.add(low_large, resume, 2);
  policy.allow(start, false);
  CHECK(policy.size() == 1);
  CHECK(policy.size(start) == 1);
  CHECK(policy.best(start) == &held_back);
  CHECK((policy.who_gives_way(0) == turn_policy::pressure{}));
  CHECK(policy.serve_all() == orders{2});
  policy.allow(start, true);
  CHECK(policy.serve_all() == orders{1});
}

TEST_CASE("an owner gives way to a better rank, and never to its own or a worse one") {
  for (const claim_kind kind : {start, resume, relief}) {
    for (rank waiting = 0; waiting != rank_count; ++waiting) {
      queue policy;
      policy.add(waiting, kind, 1);
      for (rank running = 0; running != rank_count; ++running) {
        CHECK(policy.owner_gives_way(running) == (waiting < running));
      }
    }
  }
}

TEST_CASE("no owner gives way to claims that have a core waiting for them") {
  queue policy;
  policy.add(small, start, 1);
  policy.add(small, start, 2);
  CHECK(policy.owner_gives_way(large, 1));
  CHECK(!policy.owner_gives_way(large, 2));
}

TEST_CASE("to let a request be helped, helpers give way, and only owners of a lower priority") {
  queue policy;
  policy.add(small, help, 1);
  CHECK(!policy.helper_gives_way(small));
  CHECK(policy.helper_gives_way(large));
  CHECK(!policy.owner_gives_way(large));
  CHECK(policy.owner_gives_way(low_small));
}

TEST_CASE("a small request's helper gives way to a start of its own rank") {
  queue policy;
  policy.add(small, start, 1);
  CHECK(policy.helper_gives_way(small));
  CHECK(!policy.helper_gives_way(high_large));
}

TEST_CASE("a rank that is passed over for 15 ticks comes first, until it has been served") {
  queue policy;
  const core_claim& urgent = policy.add(high_small, start, 1);
  core_claim& starved = policy.add(low_small, start, 2);
  policy.add(low_small, start, 3);
  policy.tick_times(14, high_small);
  CHECK(policy.best() == &urgent);
  policy.tick_times(1, high_small);
  CHECK(policy.best() == &starved);
  CHECK(policy.owner_gives_way(high_large));
  CHECK(!policy.owner_gives_way(high_small));
  CHECK(!policy.owner_gives_way(low_small));
  policy.tick_times(5, high_small);
  CHECK(policy.best() == &starved);

  policy.grant(starved);
  policy.tick_times(1, high_small);
  CHECK(policy.best() == &urgent);
}

TEST_CASE("a rank that has a core is not passed over") {
  queue policy;
  policy.add(large, help, 1);
  const core_claim& first = policy.add(small, start, 2);
  for (int round = 0; round != 100; ++round) {
    policy.tick(set_of(small) | set_of(large));
    CHECK(policy.best() == &first);
  }
}

TEST_CASE("with every rank always waiting, each gets a share and the best gets most") {
  constexpr int ticks = 1000;
  queue policy;
  for (rank level = 0; level != rank_count; ++level) policy.add(level, resume, level);
  std::vector<int> turns(rank_count);
  for (int round = 0; round != ticks; ++round) {
    core_claim& next = *policy.best();
    ++turns[next.level];
    policy.grant(next);
    policy.push(next);
    policy.tick(set_of(next.level));
  }
  CHECK(turns[high_small] > ticks / 2);
  for (const int count : turns) CHECK(count >= ticks / 25);
}

}  // namespace turn_policy_tests
