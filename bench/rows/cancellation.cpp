// How soon a scope ends once it should. Each sample is a quantile of many trials.

#include <oneapi/tbb/info.h>

#include <atomic>
#include <condition_variable>
#include <latch>
#include <mutex>
#include <thread>

#include "harness/verdict.hpp"
#include "rows/families.hpp"
#include "rows/polling.hpp"
#include "rows/ways.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

using trial = std::function<clock::duration()>;

side quantile_of(std::string name, double fraction, std::size_t trials, const trial& run) {
  return {std::move(name), [=](seconds /*budget*/) {
            samples delays(trials);
            for (double& delay : delays) delay = nanoseconds_in(run());
            return quantile(std::move(delays), fraction);
          }};
}

// More pollers than cores would measure the kernel's time slice.
std::size_t busy_threads() {
  return static_cast<std::size_t>(
      std::min(tbb::this_task_arena::max_concurrency(), tbb::info::default_concurrency()));
}

// Each worker is held by the first subtask that it takes, so the rest stay queued.
clock::duration cancel_queued_subtasks(std::size_t count) {
  auto scope = ts::open();
  for (std::size_t index = 0; index != count; ++index) scope.fork([] { poll_scope(); });
  const auto start = clock::now();
  scope.cancel();
  scope.join();
  return clock::now() - start;
}

clock::duration cancel_queued_tasks(std::size_t count) {
  tbb::task_group group;
  for (std::size_t index = 0; index != count; ++index) group.run([] { poll_group(); });
  const auto start = clock::now();
  group.cancel();
  check(group.wait() == tbb::canceled, "the group was not cancelled");
  return clock::now() - start;
}

struct planted_failure : std::exception {};

// From a throw in the last subtask, once its siblings have begun to `wait`, to the owner's catch.
template <class Way, class Caught>
clock::duration fail_beside(std::size_t siblings, void (*wait)(), void (*settle)()) {
  std::atomic<std::size_t> waiting = 0;
  clock::time_point thrown;
  try {
    Way::each(siblings + 1, [&](std::size_t index) {
      if (index != siblings) {
        ++waiting;
        return wait();
      }
      while (waiting != siblings) std::this_thread::yield();
      settle();
      thrown = clock::now();
      throw planted_failure();
    });
  } catch (const Caught&) {
    return clock::now() - thrown;
  }
  throw std::runtime_error("the failure was lost");
}

void at_once() {}
void until_asleep() { std::this_thread::sleep_for(300us); }
void sleep_in_scope() { ts::this_task::sleep_for(1h); }

// A TBB task cannot be woken, so the raw equivalent is a thread for each sleeper.
clock::duration stop_sleeping_threads() {
  std::mutex mutex;
  std::condition_variable_any never;
  std::latch started(2);
  const auto sleep = [&](const std::stop_token& stop) {
    started.count_down();
    std::unique_lock lock(mutex);
    never.wait(lock, stop, [] { return false; });
  };
  clock::time_point thrown;
  try {
    std::array sleepers{std::jthread(sleep), std::jthread(sleep)};
    started.wait();
    until_asleep();
    thrown = clock::now();
    for (std::jthread& sleeper : sleepers) sleeper.request_stop();
    throw planted_failure();
  } catch (const planted_failure&) {
    return clock::now() - thrown;
  }
}

constexpr auto allowance = 1ms;

clock::duration overshoot_of_scope() {
  const auto deadline = clock::now() + allowance;
  try {
    fork_and_join(ts::open({.deadline = deadline}), busy_threads(),
                  [](std::size_t /*index*/) { poll_scope(); });
  } catch (const ts::timeout_error&) {
    const auto late = clock::now() - deadline;
    check(late >= 0ns, "the deadline fired early");
    return late;
  }
  throw std::runtime_error("the deadline was lost");
}

// A task_group has no deadline, so another thread sleeps until it and cancels the group.
clock::duration overshoot_of_group() {
  const auto deadline = clock::now() + allowance;
  // A bound context would forget a cancellation that came before its first task.
  tbb::task_group_context context(tbb::task_group_context::isolated);
  tbb::task_group group(context);
  const std::jthread timer([&] {
    std::this_thread::sleep_until(deadline);
    group.cancel();
  });
  for (std::size_t index = 1; index != busy_threads(); ++index) group.run([] { poll_group(); });
  group.run_and_wait([] { poll_group(); });
  return clock::now() - deadline;
}

void add_polling_rows(catalog& rows) {
  constexpr std::size_t polls = 1000;
  const auto polling = [](auto cancelled) {
    return [cancelled] {
      std::uint64_t running = 0;
      for (std::size_t poll = 0; poll != polls; ++poll) running += cancelled() ? 0U : 1U;
      tally::add(running);
    };
  };
  const auto in_timed_subtask = [](const operation& loop) { ts::all({.timeout = 1h}, loop); };
  const auto add = [&](std::string name, const setting& around) {
    add_timed(rows, std::move(name), {1}, giving(polls, polls, "call"),
              {{"taskscope", polling([] { return ts::this_task::is_cancelled(); }), around},
               {"task_group", polling([] { return tbb::is_current_task_group_canceling(); }),
                in_tbb_task}});
  };
  add("cancel: is_cancelled", in_subtask);
  add("cancel: is_cancelled under a deadline", in_timed_subtask);
}

}  // namespace

void add_cancellation_rows(catalog& rows) {
  const auto add = [&](const std::string& name, target goal, int rounds, std::vector<side> sides) {
    rows.rows.push_back({.name = "cancel: " + name,
                         .goal = goal,
                         .sides = std::move(sides),
                         .most_rounds = rounds});
  };
  for (const std::size_t count : {rows.large(100'000), rows.large(1'000'000)}) {
    add(spelled(count) + " queued", {10}, 7,
        {quantile_of("taskscope", 0.5, 1, [=] { return cancel_queued_subtasks(count); }),
         quantile_of("task_group", 0.5, 1, [=] { return cancel_queued_tasks(count); })});
  }

  const std::size_t trials = rows.large(300);
  add("failure to end of join, siblings polling", {0.8}, 15,
      {quantile_of("taskscope", 0.5, trials,
                   [] {
                     return fail_beside<on_scope, ts::failed_error>(busy_threads() - 1, poll_scope,
                                                                    at_once);
                   }),
       quantile_of("task_group", 0.5, trials, [] {
         return fail_beside<on_task_group, planted_failure>(busy_threads() - 1, poll_group,
                                                            at_once);
       })});
  add("failure to end of join, two siblings asleep", {.limit = 100e3}, 3,
      {quantile_of(
           "taskscope", 0.5, trials,
           [] { return fail_beside<on_scope, ts::failed_error>(2, sleep_in_scope, until_asleep); }),
       quantile_of("jthread", 0.5, trials, stop_sleeping_threads)});

  const auto add_overshoot = [&](const char* name, double fraction, double limit, int rounds,
                                 std::size_t count) {
    add(std::string("deadline overshoot on busy cores, ") + name, {.limit = limit}, rounds,
        {quantile_of("taskscope", fraction, count, overshoot_of_scope),
         quantile_of("timer thread", fraction, count, overshoot_of_group)});
  };
  add_overshoot("median", 0.5, 50e3, 3, rows.large(100));
  // The best of several tails would hide the tail, so this is one long round.
  add_overshoot("p99", 0.99, 500e3, 1, rows.large(1000));

  add_polling_rows(rows);
}

}  // namespace bench
