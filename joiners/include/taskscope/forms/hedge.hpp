#pragma once

/// @file
/// A call that is tried again while it is slow, or when it fails.

#include <concepts>
#include <cstddef>
#include <functional>
#include <source_location>
#include <taskscope/callable.hpp>
#include <taskscope/joiners/any_successful.hpp>
#include <taskscope/parts/form.hpp>
#include <taskscope/parts/hedge_pacer.hpp>
#include <taskscope/scope.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

/// @cond
namespace parts {

/// any_successful, which also tells the pacer of each attempt that does not win.
template <subtask_result T>
class hedge_joiner : public any_successful<T> {
 public:
  explicit hedge_joiner(hedge_pacer& pacer) : pacer_(&pacer) {}

  bool on_complete(outcome<T>&& ended) {
    const bool won = any_successful<T>::on_complete(std::move(ended));
    if (!won) pacer_->attempt_failed();
    return won;
  }

 private:
  hedge_pacer* pacer_;
};

/// One attempt. It forks the next as it begins, so at most one is ever waiting for its turn.
template <subtask_result T, class F>
struct hedge_attempt {
  scope<hedge_joiner<T>>* race;
  hedge_pacer* pacer;
  F* ask;
  std::size_t number;
  std::size_t count;

  T operator()() const {
    pacer->await_turn();
    if (number + 1 != count) race->fork(hedge_attempt{race, pacer, ask, number + 1, count});
    return std::invoke(*ask, std::size_t{number});
  }
};

}  // namespace parts
/// @endcond

/// Calls `ask(0)`, and then `ask(1)` and so on, one more each time `delay` passes or an attempt
/// fails, up to `attempts` in all. Returns the first success and cancels the rest. If all fail, it
/// throws the first exception as it is. An attempt that waits should do so in blocking().
/// @throws std::invalid_argument if `attempts` is 0.
template <std::invocable<std::size_t> F>
auto hedge(options settings, any_duration delay, std::size_t attempts, F ask,
           std::source_location where = std::source_location::current()) {
  using answer = std::decay_t<std::invoke_result_t<F&, std::size_t>>;
  reject_null(ask, "ts::hedge");
  parts::hedge_pacer pacer(delay, attempts);
  settings.any_task_may_fork = true;
  auto race = open(parts::hedge_joiner<answer>(pacer), std::move(settings), {where, "ts::hedge"});
  race.fork(parts::hedge_attempt<answer, F>{&race, &pacer, &ask, 0, attempts});
  return race.join_or_throw_cause();
}

/// As hedge(), with default options.
template <std::invocable<std::size_t> F>
auto hedge(any_duration delay, std::size_t attempts, F ask,
           std::source_location where = std::source_location::current()) {
  return taskscope::hedge(options{}, delay, attempts, std::move(ask), where);
}

}  // namespace taskscope
