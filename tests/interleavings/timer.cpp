// The timer cancels a scope whose deadline passes, and touches none that has closed.
//
// The whole engine. Only the timer's thread sees the deadline pass, and it may do so at any step.

#include <chrono>
#include <stop_token>
#include <taskscope/taskscope.hpp>

#include "check.hpp"
#include "model.hpp"

namespace timer_checks {

namespace ts = taskscope;
using namespace model::extents;

constexpr std::chrono::milliseconds timeout{100};

bool times_out(ts::scope<>& scope) {
  try {
    scope.join();
  } catch (const ts::timeout_error&) {
    return true;
  }
  return false;
}

const model::check closing("timer", "the timer leaves a closing scope and the next one alone",
                           {quick(exhaustive)}, [] {
                             {
                               auto scope = ts::open({.timeout = timeout});
                               const bool timed_out = times_out(scope);
                               model::require(scope.is_cancelled() == timed_out,
                                              "the scope timed out after join()");
                             }
                             auto next = ts::open();
                             model::await_rest();
                             model::require(!next.is_cancelled(), "another scope was cancelled");
                           });

const model::check unjoined("timer", "the timer passes a scope that closes without join()",
                            {quick(exhaustive)}, [] {
                              ts::open({.timeout = timeout}).close();
                              model::await_rest();
                            });

const model::check waking("timer", "a deadline reaches a subtask that waits on its token",
                          {quick(exhaustive)}, [] {
                            auto scope = ts::open({.timeout = timeout});
                            scope.fork([](const std::stop_token& token) {
                              model::spin_until([&] { return token.stop_requested(); });
                            });
                            model::require(times_out(scope), "join() missed the timeout");
                          });

const model::check earlier("timer", "an earlier deadline wakes a timer that waits for a later",
                           {quick(exhaustive)}, [] {
                             auto outer = ts::open({.timeout = std::chrono::hours(1)});
                             auto inner = ts::open({.timeout = timeout});
                             const std::stop_token token = inner.stop_token();
                             model::spin_until([&] { return token.stop_requested(); });
                             model::require(times_out(inner) && !outer.is_cancelled(),
                                            "the wrong scope timed out");
                           });

}  // namespace timer_checks
