// Nobody sleeps through the work or the end that it is waiting for. No wait times out here, so a
// lost wake-up is a deadlock, even where the real engine would look again after a nap.
//
// The real wake_signal with two wakers. Then the whole engine: runners, watchers, steal points,
// joiners, max_pending and spare threads, with three threads at most.

#include <atomic>
#include <chrono>
#include <taskscope/taskscope.hpp>

#include "check.hpp"
#include "model.hpp"
#include "stand_ins.hpp"
#include "tree/thread_state.hpp"
#include "tree/wake_signal.hpp"

namespace wake_checks {

namespace ts = taskscope;
using namespace model::extents;
using ts::detail::wake_signal;

template <std::invocable<wake_signal&> Wait>
void await_two_wakers(Wait wait) {
  wake_signal signal;
  std::atomic<int> done{0};
  const auto finish = [&] {
    done.fetch_add(1, std::memory_order_relaxed);
    signal.raise();
  };
  const model::thread first(finish);
  const model::thread second(finish);
  for (signal.take(); done.load(std::memory_order_relaxed) != 2; signal.take()) wait(signal);
}

const model::check futex("sleep_and_wake", "a raise ends a sleep", {quick(exhaustive)}, [] {
  await_two_wakers([](wake_signal& signal) { signal.sleep_until(ts::detail::never); });
});

const model::check latch("sleep_and_wake", "a raise ends a wait in TBB", {quick(exhaustive)},
                         [] { await_two_wakers([](wake_signal& signal) { signal.help(1); }); });

const model::check last_helper("sleep_and_wake", "the last helper to leave wakes the joiner",
                               {quick(exhaustive)}, [] {
                                 model::event joining;
                                 auto scope = ts::open();
                                 scope.fork([&] { joining.await(); });
                                 stand_in::start_thief();
                                 model::await_rest();
                                 joining.set();
                                 scope.join();
                               });

const model::check helper("sleep_and_wake",
                          "a fork in a thief's scope meets a joiner that is falling asleep",
                          {slow(exhaustive)}, [] {
                            model::event joining;
                            auto scope = ts::open();
                            scope.fork([&] {
                              auto earlier = ts::open();
                              earlier.fork([] {});  // after which the steal point needs no notice
                              earlier.join();
                              model::event helped;
                              auto inner = ts::open();
                              joining.await();
                              inner.fork([&] { helped.set(); });
                              helped.await();
                              model::await_rest();
                              inner.join();
                            });
                            stand_in::start_thief();
                            model::await_rest();
                            joining.set();
                            scope.join();
                          });

const model::check small_room("sleep_and_wake",
                              "a subtask that ends wakes an owner that is waiting for room",
                              {quick(exhaustive, when_others_rest)}, [] {
                                model::event forking;
                                model::event forked;
                                auto scope = ts::open({.max_pending = 2});
                                for (const model::event* awaited : {&forking, &forked}) {
                                  scope.fork([awaited] { awaited->await(); });
                                  stand_in::start_thief();
                                  model::await_rest();
                                }
                                forking.set();
                                scope.fork([] {});
                                model::await_rest();
                                forked.set();
                                model::before_join();
                                scope.join();
                              });

const model::check blocked("sleep_and_wake", "a fork gets a spare for a thief that has blocked",
                           {quick(exhaustive)}, [] {
                             model::event released;
                             auto scope = ts::open();
                             scope.fork([&] { ts::blocking([&] { released.await(); }); });
                             stand_in::start_thief();
                             model::await_rest();
                             model::event ran;
                             scope.fork([&] { ran.set(); });
                             ran.await();
                             model::await_rest();
                             released.set();
                             model::await_rest();
                             scope.join();
                           });

const model::check hook("sleep_and_wake", "a hook that ends wakes the thread whose turn is next",
                        {quick(exhaustive, when_others_rest)}, [] {
                          model::event released;
                          int sum = 0;
                          auto scope = ts::open(ts::consume<int>([&](int value) {
                            released.await();
                            sum += value;
                          }));
                          for (const int value : {1, 2}) {
                            scope.fork([value] { return value; });
                            stand_in::start_thief();
                            if (value == 1) model::await_rest();
                          }
                          released.set();
                          model::before_join();
                          scope.join();
                          model::require(sum == 3, "a value was not consumed once");
                        });

const model::check lingering("sleep_and_wake",
                             "a fork reaches a thief that lingers after a visit that paid",
                             {slow(exhaustive)}, [] {
                               model::event first;
                               model::event second;
                               auto scope = ts::open();
                               scope.fork([&] {
                                 stand_in::pass_time(std::chrono::microseconds(20));
                                 first.set();
                               });
                               stand_in::start_thief(std::chrono::microseconds(1));
                               first.await();
                               stand_in::start_thief();
                               scope.fork([&] { second.set(); });
                               second.await();
                               model::await_rest();
                               scope.join();
                             });

const model::check runner("sleep_and_wake", "each fork reaches an idle worker before join()",
                          {quick(1), slow(exhaustive, when_others_rest), slow(2)}, [] {
                            model::event first;
                            model::event second;
                            auto scope = ts::open();
                            stand_in::start_worker();
                            scope.fork([&] { first.set(); });
                            first.await();
                            scope.fork([&] { second.set(); });
                            second.await();
                            model::before_join();
                            scope.join();
                          });

const model::check watcher("sleep_and_wake", "two scopes of one thread both reach a worker",
                           {quick(1), slow(exhaustive, when_others_rest), slow(2)}, [] {
                             model::event first;
                             model::event second;
                             auto older = ts::open();
                             auto newer = ts::open();
                             // As after a visit that did not pay: the thief waits, and a second
                             // steal point may share its visit.
                             ts::detail::this_thread().watch.delay = std::chrono::microseconds(1);
                             stand_in::start_worker();
                             older.fork([&] { first.set(); });
                             newer.fork([&] { second.set(); });
                             first.await();
                             second.await();
                             model::before_join();
                             newer.join();
                             older.join();
                           });

const model::check joiner("sleep_and_wake", "each fork in a thief's scope wakes the joiner",
                          {quick(1), slow(2)}, [] {
                            model::event stolen;
                            auto scope = ts::open();
                            stand_in::start_worker();
                            scope.fork([&] {
                              stolen.set();
                              model::event first;
                              model::event second;
                              auto inner = ts::open();
                              inner.fork([&] { first.set(); });
                              first.await();
                              inner.fork([&] { second.set(); });
                              second.await();
                              inner.join();
                            });
                            stolen.await();
                            scope.join();
                          });

const model::check room("sleep_and_wake", "an owner at max_pending is woken when there is room",
                        {slow(1)}, [] {
                          model::event first_stolen;
                          model::event second_stolen;
                          model::event forked;
                          auto scope = ts::open({.max_pending = 2});
                          stand_in::start_worker();
                          stand_in::start_worker();
                          // The second keeps its hold on the scope, so only the room that the first
                          // leaves wakes the owner.
                          scope.fork([&] {
                            first_stolen.set();
                            second_stolen.await();
                          });
                          first_stolen.await();
                          scope.fork([&] {
                            second_stolen.set();
                            forked.await();
                          });
                          second_stolen.await();
                          scope.fork([] {});
                          forked.set();
                          scope.join();
                        });

const model::check spare("sleep_and_wake", "a fork made while a subtask blocks gets a spare",
                         {slow(1)}, [] {
                           model::event stolen;
                           model::event released;
                           auto scope = ts::open();
                           stand_in::start_worker();
                           scope.fork([&] {
                             stolen.set();
                             ts::blocking([&] { released.await(); });
                           });
                           stolen.await();
                           scope.fork([&] { released.set(); });
                           released.await();
                           scope.join();
                         });

}  // namespace wake_checks
