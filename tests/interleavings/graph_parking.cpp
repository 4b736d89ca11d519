// A subtask that is parked while its sources finish is queued again exactly once, sees their
// results, keeps them alive, and can still be cancelled.
//
// The whole engine, with two sources and three threads at most.

#include <stop_token>
#include <taskscope/taskscope.hpp>

#include "check.hpp"
#include "counted_result.hpp"
#include "model.hpp"
#include "stand_ins.hpp"

namespace graph_checks {

namespace ts = taskscope;
using namespace model::extents;

// The owner comes to the dependent subtask while a thief ends its source.
void park_beside_thief(bool owner_waits) {
  int alive = 0;
  int runs = 0;
  model::event forked;
  auto scope = ts::open();
  auto source = scope.fork([&] {
    forked.await();
    return counted_result(alive);
  });
  stand_in::start_thief();
  model::await_rest();
  scope.fork(ts::after(source), [&](const counted_result& result) {
    result.use();
    ++runs;
  });
  if (!owner_waits) scope.fork(model::await_rest);
  source = {};
  forked.set();
  scope.join();
  model::require(runs == 1 && alive == 0, "the subtask did not run once, or its source leaked");
}

const model::check parking("graph_parking", "the owner parks a subtask as a thief ends its source",
                           {quick(exhaustive)}, [] { park_beside_thief(false); });

const model::check waiting("graph_parking", "the owner parks a subtask, and waits for it",
                           {quick(1), slow(2)}, [] { park_beside_thief(true); });

const model::check both("graph_parking", "two thieves end the sources of a parked subtask",
                        {quick(1), slow(exhaustive)}, [] {
                          int sum = 0;
                          model::event parked;
                          auto scope = ts::open();
                          const auto stolen = [&](int value) {
                            auto source = scope.fork([&parked, value] {
                              parked.await();
                              return value;
                            });
                            stand_in::start_thief();
                            model::await_rest();
                            return source;
                          };
                          const auto left = stolen(1);
                          const auto right = stolen(2);
                          scope.fork(ts::after(left, right),
                                     [&](int first, int second) { sum += first + second; });
                          scope.fork([&] {
                            parked.set();
                            model::await_rest();
                          });
                          scope.join();
                          model::require(sum == 3,
                                         "the subtask did not run once with both results");
                        });

const model::check one_source("graph_parking", "a subtask is parked as its source finishes",
                              {quick(1), slow(exhaustive, when_others_rest), slow(3)}, [] {
                                int alive = 0;
                                int runs = 0;
                                model::event stolen;
                                auto scope = ts::open();
                                stand_in::start_worker();
                                auto source = scope.fork([&] {
                                  stolen.set();
                                  return counted_result(alive);
                                });
                                stolen.await();
                                scope.fork(ts::after(source), [&](const counted_result& result) {
                                  result.use();
                                  ++runs;
                                });
                                source = {};
                                model::before_join();
                                scope.join();
                                model::require(
                                    runs == 1 && alive == 0,
                                    "the subtask did not run once, or its source leaked");
                              });

const model::check two_sources(
    "graph_parking", "the last of two sources queues it, once", {quick(1), slow(2)}, [] {
      int sum = 0;
      auto scope = ts::open();
      stand_in::start_worker();
      const auto left = scope.fork([] { return 1; });
      const auto right = scope.fork([] { return 2; });
      scope.fork(ts::after(left, right), [&](int first, int second) { sum += first + second; });
      scope.join();
      model::require(sum == 3, "the subtask did not run once with both results");
    });

const model::check starved("graph_parking", "it runs exactly if its source succeeds",
                           {quick(1), slow(exhaustive, when_others_rest), slow(2)}, [] {
                             bool ran = false;
                             auto scope = ts::open();
                             stand_in::start_worker();
                             auto source = scope.fork([] {});
                             scope.fork(ts::after(source), [&] { ran = true; });
                             source.cancel();
                             model::before_join();
                             scope.join();
                             model::require(ran == (source.state() == ts::subtask_state::success),
                                            "it ignored its source");
                           });

const model::check moved("graph_parking", "subtask::cancel() follows it to its second thread",
                         {quick(1), slow(exhaustive, when_others_rest), slow(2)}, [] {
                           model::event stolen;
                           model::event started;
                           auto scope = ts::open();
                           stand_in::start_worker();
                           const auto source = scope.fork([&] { stolen.set(); });
                           stolen.await();
                           auto parked =
                               scope.fork(ts::after(source), [&](const std::stop_token& token) {
                                 started.set();
                                 model::spin_until([&] { return token.stop_requested(); });
                               });
                           const model::thread canceller([&] {
                             started.await();
                             parked.cancel();
                           });
                           model::before_join();
                           scope.join();
                         });

}  // namespace graph_checks
