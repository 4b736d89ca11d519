// A service ends each request once, and leaves none waiting beside a free core.
//
// The whole engine, but the timer never ticks. So none of this may rest on its second tries.

#include <atomic>
#include <stop_token>
#include <taskscope/taskscope.hpp>

#include "check.hpp"
#include "model.hpp"
#include "stand_ins.hpp"

namespace service_checks {

namespace ts = taskscope;
using namespace model::extents;

const model::check answered(
    "service", "a request is answered before its ticket is ready", {quick(1), slow(2)}, [] {
      int answer = 0;
      ts::service service({.concurrency = 1});
      const ts::ticket<void> ticket =
          service.submit([] { return 7; }, [&](ts::outcome<int> ended) { answer += ended.get(); });
      model::spin_until([&] { return ticket.state() == ts::subtask_state::success; });
      model::require(answer == 7, "done was not called once");
    });

const model::check idle("service", "a request reaches a thread that is going idle",
                        {quick(1), slow(2)}, [] {
                          int runs = 0;
                          ts::service service({.concurrency = 1});
                          service.submit([&] { ++runs; });
                          service.submit([&] { ++runs; });
                          service.drain();
                          model::require(runs == 2, "drain() did not wait for both");
                        });

const model::check cancelled("service", "a cancel that races the start is not lost", {quick(1)},
                             [] {
                               int answers = 0;
                               ts::service service({.concurrency = 1});
                               const ts::ticket<void> ticket = service.submit(
                                   [](const std::stop_token& token) {
                                     model::spin_until([&] { return token.stop_requested(); });
                                   },
                                   [&](const ts::outcome<void>& /*ended*/) { ++answers; });
                               ticket.cancel();
                               service.drain();
                               model::require(answers == 1 && service.stats().cancelled == 1,
                                              "it did not end once, as cancelled");
                             });

const model::check taken("service", "a cancel reaches a request that has left the queue",
                         {quick(1)}, [] {
                           ts::service service({.concurrency = 1});
                           const ts::ticket<void> ticket =
                               service.submit([](const std::stop_token& token) {
                                 model::spin_until([&] { return token.stop_requested(); });
                               });
                           model::spin_until([&] { return service.stats().running == 1; });
                           ticket.cancel();
                           ticket.wait();
                         });

const model::check blocked("service", "a request that waits leaves its core to another",
                           {quick(0), slow(1)}, [] {
                             model::event released;
                             ts::service service({.concurrency = 1});
                             service.submit([&] { ts::blocking([&] { released.await(); }); });
                             service.submit([&] { released.set(); });
                             service.drain();
                           });

const model::check yielding("service", "a request that gives way sleeps, and goes on afterwards",
                            {quick(1)}, [] {
                              model::event started;
                              int steps = 0;  // a race, unless the one core passes between them
                              ts::service service({.concurrency = 1});
                              service.submit({.priority = ts::priority::low}, [&] {
                                started.set();
                                ++steps;
                                ts::this_task::yield();
                                ++steps;
                              });
                              started.await();
                              service.submit({.priority = ts::priority::high}, [&] { ++steps; });
                              service.drain();
                              model::require(steps == 3, "a step was lost");
                            });

const model::check helped("service", "a request's subtask reaches a free core", {quick(1), slow(2)},
                          [] {
                            ts::service service({.concurrency = 2});
                            stand_in::start_worker();
                            service.submit([] {
                              model::event stolen;
                              auto scope = ts::open();
                              scope.fork([&] { stolen.set(); });
                              stolen.await();
                              scope.join();
                            });
                            service.drain();
                          });

}  // namespace service_checks
