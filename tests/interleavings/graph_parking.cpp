// A subtask that is parked while its sources finish is queued again exactly once, sees their
// results, keeps them alive, and can still be cancelled.
//
// The whole engine. Bounds: two sources, three threads at most, and the number of deviations that
// each check gives.

#include <stop_token>
#include <taskscope/taskscope.hpp>

#include "counted_result.hpp"
#include "model.hpp"
#include "stand_ins.hpp"

namespace graph_checks {

namespace ts = taskscope;

const model::check one_source("graph_parking", "a subtask is parked as its source finishes", 3, [] {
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
  scope.join();
  model::require(runs == 1 && alive == 0, "the subtask did not run once, or its source leaked");
});

const model::check two_sources("graph_parking", "the last of two sources queues it, once", 2, [] {
  int sum = 0;
  auto scope = ts::open();
  stand_in::start_worker();
  const auto left = scope.fork([] { return 1; });
  const auto right = scope.fork([] { return 2; });
  scope.fork(ts::after(left, right), [&](int first, int second) { sum += first + second; });
  scope.join();
  model::require(sum == 3, "the subtask did not run once with both results");
});

const model::check starved("graph_parking", "it runs exactly if its source succeeds", 2, [] {
  bool ran = false;
  auto scope = ts::open();
  stand_in::start_worker();
  auto source = scope.fork([] {});
  scope.fork(ts::after(source), [&] { ran = true; });
  source.cancel();
  scope.join();
  model::require(ran == (source.state() == ts::subtask_state::success), "it ignored its source");
});

const model::check moved("graph_parking", "subtask::cancel() follows it to its second thread", 2,
                         [] {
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
                           scope.join();
                         });

}  // namespace graph_checks
