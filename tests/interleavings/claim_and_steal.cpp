// Each subtask is claimed once, by its owner or a thief, and join() ends only after the last hold.
// The counters are plain, so a subtask that is not ordered before the end of join() is a data race.
//
// The whole engine, with an owner, one or two other threads and four subtasks at most.

#include <algorithm>
#include <array>
#include <chrono>
#include <taskscope/taskscope.hpp>

#include "check.hpp"
#include "model.hpp"
#include "stand_ins.hpp"

namespace claim_checks {

namespace ts = taskscope;
using namespace model::extents;

void fork_two(ts::scope<>&& scope) {
  std::array<int, 2> runs{};
  for (int& count : runs) scope.fork([&count] { ++count; });
  model::before_join();
  scope.join();
  model::require(runs == std::array{1, 1}, "a subtask did not run exactly once");
}

// These subtasks are all queued before `start` lets anyone steal.
template <std::size_t Count, std::invocable<ts::scope<>&> Start>
void steal_from(ts::scope<>&& scope, Start start) {
  std::array<int, Count> runs{};
  for (int& count : runs) scope.fork([&count] { ++count; });
  start(scope);
  model::before_join();
  scope.join();
  model::require(std::ranges::count(runs, 1) == Count, "a subtask did not run exactly once");
}

const model::check last("claim_and_steal", "owner and thief race for the only subtask",
                        {quick(exhaustive)}, [] {
                          steal_from<1>(ts::open(), [](ts::scope<>&) { stand_in::start_thief(); });
                        });

const model::check pair("claim_and_steal", "owner and thief race for two subtasks",
                        {slow(exhaustive)}, [] {
                          steal_from<2>(ts::open(), [](ts::scope<>&) { stand_in::start_thief(); });
                        });

const model::check bias_lost("claim_and_steal",
                             "a thief takes the bias from an owner that is forking",
                             {slow(exhaustive, when_others_rest)}, [] {
                               stand_in::offer_membarrier();
                               steal_from<1>(ts::open(), [](ts::scope<>& scope) {
                                 stand_in::start_thief();
                                 scope.fork([] {});
                               });
                             });

const model::check rivals("claim_and_steal", "two thieves race for three subtasks",
                          {quick(exhaustive, when_others_rest)}, [] {
                            steal_from<3>(ts::open(), [](ts::scope<>&) {
                              stand_in::start_thief();
                              stand_in::start_thief();
                            });
                          });

// With a quick clock the thief comes back after its first subtask, for half of what is left.
constexpr std::chrono::microseconds quick_tick{1};

const model::check batch("claim_and_steal",
                         "the owner claims and steals back while a thief takes a batch",
                         {quick(1), slow(2)}, [] {
                           steal_from<4>(ts::open(),
                                         [](ts::scope<>&) { stand_in::start_thief(quick_tick); });
                         });

const model::check batch_claims(
    "claim_and_steal", "the owner claims while a thief takes a batch", {quick(exhaustive)}, [] {
      steal_from<3>(ts::open(), [](ts::scope<>& scope) {
        scope.fork(model::await_rest);  // so that the owner has no guest to wait for
        stand_in::start_thief(quick_tick);
      });
    });

const model::check batch_shared("claim_and_steal", "a thief steals from another's batch",
                                {quick(exhaustive, when_others_rest)}, [] {
                                  steal_from<4>(ts::open(), [](ts::scope<>&) {
                                    stand_in::start_thief(quick_tick);
                                    stand_in::start_thief();
                                  });
                                });

const model::check one_thief("claim_and_steal", "owner and thief run each subtask once",
                             {quick(1), slow(exhaustive, when_others_rest), slow(3)}, [] {
                               auto scope = ts::open();
                               stand_in::start_worker();
                               fork_two(std::move(scope));
                             });

const model::check two_thieves("claim_and_steal", "two thieves share a runner", {quick(1), slow(2)},
                               [] {
                                 auto scope = ts::open();
                                 stand_in::start_worker();
                                 stand_in::start_worker();
                                 fork_two(std::move(scope));
                               });

const model::check biased("claim_and_steal", "stealing holds with biased locks",
                          {quick(1), slow(2)}, [] {
                            stand_in::offer_membarrier();
                            auto scope = ts::open();
                            stand_in::start_worker();
                            fork_two(std::move(scope));
                          });

const model::check reuse("claim_and_steal", "a late runner does no harm to the next scope",
                         {quick(1), slow(2)}, [] {
                           stand_in::start_worker();
                           fork_two(ts::open());
                           fork_two(ts::open());
                         });

const model::check nested("claim_and_steal", "a joiner steals back from its thief's scope",
                          {quick(1), slow(2)}, [] {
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

const model::check limited("claim_and_steal", "max_concurrency 1 runs subtasks in turn",
                           {quick(1), slow(exhaustive, when_others_rest), slow(2)}, [] {
                             int turn = 0;
                             auto scope = ts::open({.max_concurrency = 1});
                             stand_in::start_worker();
                             for (int index = 0; index != 2; ++index) {
                               scope.fork([&turn, index] {
                                 model::require(turn++ == index, "a subtask ran out of turn");
                               });
                             }
                             model::before_join();
                             scope.join();
                             model::require(turn == 2, "a subtask did not run");
                           });

const model::check outsider("claim_and_steal", "a fork that races join() runs or is refused",
                            {quick(1), slow(exhaustive)}, [] {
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

const model::check hooks("claim_and_steal", "hooks on owner and thief run one at a time",
                         {quick(1), slow(2)}, [] {
                           stand_in::offer_membarrier();
                           int sum = 0;
                           auto scope =
                               ts::open(ts::consume<int>([&](int value) { sum += value; }));
                           for (int value = 1; value != 4; ++value)
                             scope.fork([value] { return value; });
                           stand_in::start_worker();
                           scope.join();
                           model::require(sum == 6, "a value was not consumed once");
                         });

}  // namespace claim_checks
