// Whichever of the engine and the handle lets go last destroys the result, once, while a thief may
// be changing the record's guard from its thread's lock to its own bit.
//
// The whole engine, with one subtask and three threads at most.

#include <taskscope/taskscope.hpp>

#include "check.hpp"
#include "counted_result.hpp"
#include "model.hpp"
#include "stand_ins.hpp"

namespace handle_checks {

namespace ts = taskscope;
using namespace model::extents;
using handle = ts::subtask<counted_result>;

// `use` gets the handle of a subtask that a worker may steal, and must join.
template <std::invocable<ts::scope<>&, handle&> Use>
void with_one_subtask(Use use) {
  int alive = 0;
  auto scope = ts::open();
  stand_in::start_worker();
  handle result = scope.fork([&] { return counted_result(alive); });
  use(scope, result);
  model::require(alive == 0, "a result outlived its handle and its scope");
}

const model::check by_owner("handle_and_completion", "the owner drops a handle at any time",
                            {quick(exhaustive, when_others_rest), quick(1), slow(exhaustive)}, [] {
                              with_one_subtask([](ts::scope<>& scope, handle& result) {
                                result = {};
                                model::before_join();
                                scope.join();
                              });
                            });

const model::check by_other("handle_and_completion", "another thread reads and drops a handle",
                            {quick(exhaustive, when_others_rest), quick(1), slow(2)}, [] {
                              with_one_subtask([](ts::scope<>& scope, handle& result) {
                                const model::thread holder([&] {
                                  if (result.state() == ts::subtask_state::success)
                                    result.get().use();
                                  result = {};
                                });
                                model::before_join();
                                scope.join();
                              });
                            });

const model::check cancelled("handle_and_completion", "a cancelled result is destroyed once",
                             {quick(exhaustive, when_others_rest), quick(1), slow(exhaustive)}, [] {
                               with_one_subtask([](ts::scope<>& scope, handle& result) {
                                 result.cancel();
                                 result = {};
                                 model::before_join();
                                 scope.join();
                               });
                             });

}  // namespace handle_checks
