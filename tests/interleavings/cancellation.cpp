// A cancellation reaches every scope, sleeper and token below it, whenever they are opened, and
// its walk touches nothing that has closed. One that is lost leaves a thread waiting for ever.
//
// The whole engine, with three threads and three levels of scopes at most.

#include <chrono>
#include <optional>
#include <taskscope/taskscope.hpp>

#include "check.hpp"
#include "model.hpp"
#include "stand_ins.hpp"

namespace cancellation_checks {

namespace ts = taskscope;
using namespace model::extents;

void await_stop(const std::stop_token& token) {
  model::spin_until([&] { return token.stop_requested(); });
}

void sleep_until_cancelled() { ts::this_task::sleep_for(std::chrono::hours::max()); }

void wait_in_nested_scope() {
  auto inner = ts::open();
  await_stop(inner.stop_token());
}

enum class target : bool { scope, subtask };

template <std::invocable Body>
void cancel_once_stolen(target what, Body body) {
  model::event stolen;
  auto scope = ts::open();
  stand_in::start_worker();
  auto handle = scope.fork([&] {
    stolen.set();
    body();
  });
  stolen.await();
  if (what == target::scope) {
    scope.cancel();
  } else {
    handle.cancel();
  }
  model::before_join();
  scope.join();
  model::require(handle.state() != ts::subtask_state::failed,
                 "a cancellation passed for a failure");
}

const model::check opening("cancellation", "cancel() reaches a scope that is opening",
                           {quick(exhaustive, when_others_rest), quick(1), slow(exhaustive)},
                           [] { cancel_once_stolen(target::scope, wait_in_nested_scope); });

const model::check recursing("cancellation", "cancel() reaches a scope that opens the quick way",
                             {quick(exhaustive)}, [] {
                               auto scope = ts::open();
                               const model::thread canceller([&] { scope.cancel(); });
                               scope.fork([] {
                                 auto middle = ts::open();
                                 ts::open().close();  // leaves a node in the pool
                                 middle.fork(wait_in_nested_scope);
                                 middle.join();
                               });
                               scope.join();
                             });

const model::check sleeping("cancellation", "cancel() reaches a subtask that is falling asleep",
                            {quick(exhaustive, when_others_rest), quick(1), slow(2)},
                            [] { cancel_once_stolen(target::scope, sleep_until_cancelled); });

const model::check leaving("cancellation", "cancel() passes a scope and a thief that are leaving",
                           {quick(exhaustive, when_others_rest), quick(1), slow(exhaustive)},
                           [] { cancel_once_stolen(target::scope, [] { ts::open().close(); }); });

const model::check inheriting("cancellation", "subtask::cancel() reaches a scope under inherit()",
                              {quick(1), slow(exhaustive, when_others_rest), slow(2)}, [] {
                                cancel_once_stolen(target::subtask,
                                                   [] { ts::inherit(wait_in_nested_scope)(); });
                              });

const model::check claiming("cancellation", "subtask::cancel() reaches a subtask being stolen",
                            {quick(exhaustive, when_others_rest), quick(1), slow(2)}, [] {
                              auto scope = ts::open();
                              stand_in::start_worker();
                              scope.fork(await_stop).cancel();
                              model::before_join();
                              scope.join();
                            });

const model::check deep("cancellation", "cancel() follows a subtask of a subtask to a third thread",
                        {slow(1)}, [] {
                          cancel_once_stolen(target::scope, [] {
                            auto middle = ts::open();
                            stand_in::start_worker();
                            middle.fork(wait_in_nested_scope);
                            middle.join();
                          });
                        });

const model::check ending(
    "cancellation", "the end of join() settles whether it was cancelled", {quick(exhaustive)}, [] {
      auto scope = ts::open();
      const std::stop_token token = scope.stop_token();
      const model::thread canceller([&] { scope.cancel(); });
      scope.fork([] {});
      scope.join();
      const bool cancelled = scope.is_cancelled();
      model::require(token.stop_requested() == cancelled, "the token disagrees with the scope");
      canceller.join();
      model::require(scope.is_cancelled() == cancelled, "the scope was cancelled after join()");
    });

const model::check recycling(
    "cancellation", "a late subtask::cancel() leaves the next task alone", {quick(exhaustive)}, [] {
      std::optional<ts::scope<>> scope(std::in_place);
      auto handle = scope->fork([] {});
      const model::thread canceller([&] { handle.cancel(); });
      scope->fork(
          [] { model::require(!ts::this_task::is_cancelled(), "the next subtask was cancelled"); });
      scope->join();
      scope.reset();
      ts::within(
          [] { model::require(!ts::this_task::is_cancelled(), "another task was cancelled"); });
    });

}  // namespace cancellation_checks
