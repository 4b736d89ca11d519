// The things that a random task does.

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <functional>
#include <mutex>
#include <stop_token>
#include <taskscope/taskscope.hpp>
#include <thread>

#include "trial.hpp"

namespace property {
namespace {

using namespace std::chrono_literals;

std::size_t bound_label() { return label.get_if() != nullptr ? label.get() : 0; }

void check_surroundings(const surroundings& around) {
  require(bound_label() == around.label, "a task sees the scoped values of its own request");
  require(!ts::this_task::is_cancelled() || around.may_be_cancelled(),
          "cancellation travels only downward");
  require(ts::this_task::deadline().value_or(clock::time_point::max()) <= around.deadline,
          "a task inherits the deadlines around it");
}

// Long enough, at times, for a thief to come.
void compute(dice& random) {
  const auto end = clock::now() + std::chrono::microseconds(random.one_in(8) ? 20 : 1);
  while (clock::now() < end) {
  }
}

lever* choose_lever(const surroundings& around, dice& random) {
  lever* chosen = around.in_reach;
  while (chosen != nullptr && chosen->next_in_reach != nullptr && random.one_in(2)) {
    chosen = chosen->next_in_reach;
  }
  return chosen;
}

// Returns whether a cancellation of this task is now on its way.
bool cancel_something(const surroundings& around, dice& random) {
  lever* const chosen = choose_lever(around, random);
  if (chosen == nullptr) return false;
  // The hand may be inside a stop callback that is waiting for the lock.
  if (around.rules->waits && !around.under_lock && random.one_in(2)) {
    around.rules->hand.pull_soon(*chosen);
  } else {
    chosen->pull();
  }
  return true;
}

void wait_for_stop_token() {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  const std::stop_token token = ts::this_task::stop_token();
  ts::blocking([&] { never.wait(lock, token, [] { return false; }); });
  require(ts::this_task::is_cancelled(), "a task whose token is stopped is cancelled");
}

// A cancellation that is lost shows as a hang here.
void await_cancellation(const surroundings& around, dice& random) {
  if (!around.doomed && !cancel_something(around, random)) return;
  if (around.has_token && random.one_in(3)) {
    wait_for_stop_token();
  } else if (!around.doomed && random.one_in(3)) {
    while (!ts::this_task::is_cancelled()) std::this_thread::yield();
  } else {
    sleep_until_cancelled();
  }
}

void wait_briefly(dice& random) {
  const std::chrono::microseconds time(random.below(100));
  if (random.one_in(2)) {
    ts::this_task::sleep_for(time);
  } else {
    ts::blocking([&] { std::this_thread::sleep_for(time); });
  }
}

bool try_with(surroundings inner, dice& random) {
  inner.label = 1 + random.below(1'000'000);
  return label.with(inner.label, [&] { return try_task(inner, random); });
}

void try_shielded(const surroundings& around, dice& random) {
  const surroundings inner{.rules = around.rules,
                           .budget = around.budget,
                           .label = around.label,
                           .arenas_entered = around.arenas_entered,
                           .under_lock = around.under_lock};
  ts::shielded([&] {
    require(!ts::this_task::deadline(), "no deadline reaches into shielded()");
    require(try_task(inner, random), "a TBB algorithm in shielded() runs to its end");
  });
}

bool try_within(const surroundings& around, dice& random) {
  auto& place = around.rules->book.add<lever>();
  surroundings inner = around.below(place, true);
  inner.has_token = true;
  const std::stop_source source;
  place.connect([source]() mutable { source.request_stop(); });
  ts::options settings{.stop = source.get_token()};
  if (around.rules->waits && random.one_in(3)) {
    place.excuses.add();
    const clock::time_point deadline = clock::now() + std::chrono::microseconds(random.below(200));
    settings.deadline = deadline;
    inner.deadline = std::min(inner.deadline, deadline);
    inner.doomed = true;
  }
  bool saw_cancellation = false;
  const bool whole = ts::within(std::move(settings), [&] {
    const bool result = try_task(inner, random);
    saw_cancellation = ts::this_task::is_cancelled();
    return result;
  });
  require(!saw_cancellation, "within() does not return once it is cancelled");
  // TBB marks the groups of a cancelled tree in no set order, so only a subtask can be sure.
  require(whole || around.in_algorithm, "within() returns no partial result");
  return whole;
}

// Runs a few random tasks as the bodies of a TBB algorithm. TBB keeps one exception and drops the
// others, so none is left to it.
template <class Algorithm>
bool try_bodies(const surroundings& around, dice& random, Algorithm algorithm) {
  const std::size_t count = 1 + random.below(3);
  const std::size_t seed = random.below(1'000'000'000);
  surroundings inner = around.shared_by(count);
  inner.in_algorithm = true;
  inner.siblings_lock = nullptr;
  tally whole;
  algorithm(count, [&](std::size_t index) {
    dice own(seed + index);
    bool cut_short = false;
    absorbing_errors([&] { cut_short = !try_task(inner, own); });
    if (!cut_short) whole.add();
  });
  return static_cast<std::size_t>(whole.count()) == count;
}

// The surroundings of a TBB task that is not wrapped in inherit().
surroundings plain(const surroundings& around) {
  return {.rules = around.rules,
          .budget = around.budget,
          .nearest = around.nearest,
          .arenas_entered = around.arenas_entered,
          .under_lock = around.under_lock};
}

using indexed_body = std::function<void(std::size_t)>;

bool try_parallel_for(const surroundings& around, dice& random) {
  if (random.one_in(2)) {
    return try_bodies(plain(around), random, [](std::size_t count, const indexed_body& body) {
      tbb::parallel_for(std::size_t{0}, count, body);
    });
  }
  return try_bodies(around, random, [](std::size_t count, const indexed_body& body) {
    tbb::parallel_for(std::size_t{0}, count, ts::inherit(body));
  });
}

void try_host_group(const surroundings& around, dice& random) {
  auto& place = around.rules->book.add<lever>();
  surroundings outside = plain(around);
  outside.nearest = nullptr;
  tbb::task_group_context host(tbb::task_group_context::isolated);
  place.connect([&] { host.cancel_group_execution(); });
  const bool whole = try_bodies(outside.below(place, true), random,
                                [&](std::size_t count, const indexed_body& body) {
                                  tbb::parallel_for(std::size_t{0}, count, body, host);
                                });
  place.disconnect();
  require((whole && !host.is_group_execution_cancelled()) || place.pulls,
          "no scope cancels its host");
}

bool try_algorithm(const surroundings& around, dice& random) {
  if (around.budget == 0 || random.one_in(3)) {
    if (random.one_in(2)) return sum_in_parallel();
    require(ts::interruptible(sum_in_parallel), "interruptible() returns no partial result");
    return true;
  }
  if (random.one_in(2)) return try_parallel_for(around, random);
  try_host_group(around, random);
  return true;
}

bool try_call(const surroundings& around, dice& random) {
  switch (random.below(4)) {
    case 0:
      return try_with(around, random);
    case 1:
      return try_within(around, random);
    case 2:
      try_shielded(around, random);
      return true;
    default:
      return around.rules->waits ? ts::blocking([&] { return try_task(around, random); })
                                 : try_task(around, random);
  }
}

bool try_step(const surroundings& around, dice& random) {
  const tree& rules = *around.rules;
  if (rules.cancels && random.one_in(16)) cancel_something(around, random);
  if (rules.waits && random.one_in(around.doomed ? 4 : 16)) await_cancellation(around, random);
  if (rules.waits && random.one_in(32)) wait_briefly(random);
  // Spare threads come neither into an arena, nor for a thread that is inside a stop callback.
  if (rules.waits && rules.arenas.empty() && !around.under_lock && random.one_in(256))
    try_meeting(random);
  if (around.siblings_lock != nullptr && random.one_in(2)) return try_with_lock(around, random);
  if (random.one_in(8)) compute(random);
  if (random.one_in(16)) ts::this_task::throw_if_cancelled();
  if (rules.yields && random.one_in(4)) ts::this_task::yield();
  if (random.one_in(2048)) require(ts::snapshot().size() < 1000, "a snapshot lists a scope once");
  if (rules.uses_algorithms && random.one_in(5)) return try_algorithm(around, random);
  if (around.budget == 0) return true;
  if (random.one_in(5)) return try_call(around.shared_by(1), random);
  if (random.one_in(8)) {
    try_form(around, random);
  } else {
    try_scope(around, random);
  }
  return true;
}

}  // namespace

bool sum_in_parallel() {
  constexpr int count = 16;
  const int sum = tbb::parallel_reduce(
      tbb::blocked_range(0, count), 0,
      [](tbb::blocked_range<int> part, int so_far) { return so_far + part.end() - part.begin(); },
      std::plus{});
  if (sum != count) seen.partial_sums.add();
  return sum == count;
}

void sleep_until_cancelled() {
  try {
    for (;;) ts::this_task::sleep_for(24h);
  } catch (const ts::cancelled_error&) {
    seen.woken_sleepers.add();
    throw;
  }
}

bool try_task(const surroundings& around, dice& random) {
  check_surroundings(around);
  bool whole = true;
  if (random.one_in(4)) {
    const surroundings half = around.shared_by(2);
    whole = try_step(half, random);
    whole = try_step(half, random) && whole;
  } else {
    whole = try_step(around, random);
  }
  check_surroundings(around);
  require(whole || around.may_be_cancelled(), "only a cancellation cuts a TBB algorithm short");
  if (around.rules->fails && random.one_in(12)) {
    throw planned_error{&around.rules->book.add<error_entry>()};
  }
  return whole;
}

}  // namespace property
