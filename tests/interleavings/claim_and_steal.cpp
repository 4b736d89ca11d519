// Each subtask is claimed once, by its owner or a thief, and join() ends only after the last hold.
// The counters are plain, so a subtask that is not ordered before the end of join() is a data race.
//
// The whole engine. Bounds: an owner and one or two other threads, three subtasks at most, and the
// number of deviations that each check gives.

#include <array>
#include <taskscope/taskscope.hpp>

#include "model.hpp"
#include "stand_ins.hpp"

namespace claim_checks {

namespace ts = taskscope;

void fork_two(ts::scope<>&& scope) {
  std::array<int, 2> runs{};
  for (int& count : runs) scope.fork([&count] { ++count; });
  scope.join();
  model::require(runs == std::array{1, 1}, "a subtask did not run exactly once");
}

const model::check one_thief("claim_and_steal", "owner and thief run each subtask once", 3, [] {
  auto scope = ts::open();
  stand_in::start_worker();
  fork_two(std::move(scope));
});

const model::check two_thieves("claim_and_steal", "two thieves share a runner", 2, [] {
  auto scope = ts::open();
  stand_in::start_worker();
  stand_in::start_worker();
  fork_two(std::move(scope));
});

const model::check biased("claim_and_steal", "stealing holds with biased locks", 2, [] {
  stand_in::offer_membarrier();
  auto scope = ts::open();
  stand_in::start_worker();
  fork_two(std::move(scope));
});

const model::check reuse("claim_and_steal", "a late runner does no harm to the next scope", 2, [] {
  stand_in::start_worker();
  fork_two(ts::open());
  fork_two(ts::open());
});

const model::check nested("claim_and_steal", "a joiner steals back from its thief's scope", 2, [] {
  model::event stolen;
  auto scope = ts::open();
  stand_in::start_worker();
  scope.fork([&] {
    stolen.set();
    fork_two(ts::open());
  });
  stolen.await();
  scope.join();
});

const model::check limited("claim_and_steal", "max_concurrency 1 runs subtasks in turn", 2, [] {
  int turn = 0;
  auto scope = ts::open({.max_concurrency = 1});
  stand_in::start_worker();
  for (int index = 0; index != 2; ++index) {
    scope.fork([&turn, index] { model::require(turn++ == index, "a subtask ran out of turn"); });
  }
  scope.join();
  model::require(turn == 2, "a subtask did not run");
});

const model::check outsider("claim_and_steal", "a fork that races join() runs or is refused", 3,
                            [] {
                              int runs = 0;
                              bool refused = false;
                              auto scope = ts::open({.any_task_may_fork = true});
                              const model::thread forker([&] {
                                try {
                                  scope.fork([&] { ++runs; });
                                } catch (const ts::state_error&) {
                                  refused = true;
                                }
                              });
                              scope.join();
                              const int runs_at_join = runs;
                              forker.join();
                              model::require(runs_at_join == (refused ? 0 : 1),
                                             "an accepted fork was not waited for");
                            });

const model::check hooks("claim_and_steal", "hooks on owner and thief run one at a time", 2, [] {
  stand_in::offer_membarrier();
  int sum = 0;
  auto scope = ts::open(ts::consume<int>([&](int value) { sum += value; }));
  for (int value = 1; value != 4; ++value) scope.fork([value] { return value; });
  stand_in::start_worker();
  scope.join();
  model::require(sum == 6, "a value was not consumed once");
});

}  // namespace claim_checks
