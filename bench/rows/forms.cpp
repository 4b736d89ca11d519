// The one-line forms and the other single calls. map and for_each are among the rows with values.

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>

#include <array>
#include <atomic>
#include <chrono>
#include <tuple>
#include <utility>

#include "rows/families.hpp"
#include "rows/polling.hpp"
#include "rows/ways.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t answer = 42;

void add_form(catalog& rows, const std::string& name, const work& job, const contender& ours,
              const contender& raw) {
  add_timed(rows, "forms: " + name, no_target, job, {ours, raw});
}

template <std::size_t... Index>
void add_all_row(catalog& rows, std::index_sequence<Index...> /*calls*/) {
  const auto through_all = [] {
    const std::tuple results = ts::all([] { return value_of(Index); }...);
    tally::add((std::get<Index>(results) + ...));
  };
  const auto through_invoke = [] {
    std::array<std::uint64_t, sizeof...(Index)> results{};
    tbb::parallel_invoke([&results] { results[Index] = value_of(Index); }...);
    tally::add((results[Index] + ...));
  };
  add_form(rows, "all of " + spelled(sizeof...(Index)), numbered_subtasks(sizeof...(Index)),
           {"taskscope", through_all}, {"parallel_invoke", through_invoke});
}

// Every entrant has the answer at once, so this times the win and the cancellation of the rest.
void race_on_task_group(std::size_t entrants) {
  std::atomic<bool> decided = false;
  std::uint64_t winner = 0;
  tbb::task_group group;
  const auto enter = [&] {
    if (decided.exchange(true)) return;
    winner = answer;
    group.cancel();
  };
  for (std::size_t index = 1; index != entrants; ++index) group.run(enter);
  group.run_and_wait(enter);
  tally::add(winner);
}

void add_race_rows(catalog& rows) {
  constexpr auto ask = [] { return answer; };
  constexpr auto ask_numbered = [](std::size_t /*attempt*/) { return answer; };
  const work one_answer = giving(answer, 1, "race");
  const auto raw_race = [](std::size_t entrants) {
    return contender{"task_group", [entrants] { race_on_task_group(entrants); }};
  };
  add_form(rows, "any of 2", one_answer, {"taskscope", [=] { tally::add(ts::any(ask, ask)); }},
           raw_race(2));
  constexpr std::size_t field = 1000;
  const auto wide_race = [=] {
    tally::add(fork_and_join(ts::open(ts::any_successful<std::uint64_t>{}), field, ask_numbered));
  };
  add_form(rows, "the first success of " + spelled(field), one_answer, {"taskscope", wide_race},
           raw_race(field));
  // Raw code needs a task for the second attempt, and cancels it when the first one wins.
  add_form(rows, "hedge, won by the first attempt", one_answer,
           {"taskscope", [=] { tally::add(ts::hedge(1s, 3, ask_numbered)); }}, raw_race(2));
}

// The raw way to give a block of code a cancellation state of its own.
void call_in_own_context() {
  tbb::task_group_context context(tbb::task_group_context::isolated);
  tbb::task_group group(context);
  group.run_and_wait([] { tally::add(answer); });
}

void add_call_rows(catalog& rows) {
  constexpr auto body = [] { tally::add(answer); };
  const auto add = [&](const std::string& name, const operation& call) {
    add_form(rows, name, giving(answer, 1, "call"), {"taskscope", call, in_subtask},
             {"task_group", call_in_own_context, in_tbb_task});
  };
  add("within a timeout", [=] { ts::within({.timeout = 1h}, body); });
  add("shielded", [=] { ts::shielded(body); });
  add("blocking, with nothing queued", [=] { ts::blocking(body); });
}

// inherit() costs the same for each call of the body, be that one iteration or a range of them.
void add_inherit_rows(catalog& rows) {
  constexpr std::size_t iterations = 10'000;
  const auto add = [&](const std::string& name, auto loop, auto body) {
    add_form(rows, "inherit, once for each " + name,
             giving(sum_of_values(iterations), iterations, "iteration"),
             {"taskscope", [=] { loop(ts::inherit(body)); }, in_subtask},
             {"parallel_for", [=] { loop(body); }, in_tbb_task});
  };
  using range = tbb::blocked_range<std::size_t>;
  add(
      "iteration",
      [](const auto& body) { tbb::parallel_for(std::size_t{0}, std::size_t{iterations}, body); },
      count_in);
  add(
      "range", [](const auto& body) { tbb::parallel_for(range(0, iterations), body); },
      [](const range& part) {
        for (std::size_t index = part.begin(); index != part.end(); ++index) count_in(index);
      });
}

void add_join_rows(catalog& rows, std::size_t count) {
  const auto add = [&](const std::string& name, auto join) {
    const auto ours = [=] {
      auto scope = ts::open();
      for (std::size_t index = 0; index != count; ++index) scope.fork([index] { count_in(index); });
      join(scope);
    };
    add_form(rows, name + " after " + spelled(count) + " forks", numbered_subtasks(count),
             {"taskscope", ours}, empty_tasks(count));
  };
  add("join_until",
      [deadline = clock::now() + 24h](ts::scope<>& scope) { scope.join_until(deadline); });
  add("join_or", [](ts::scope<>& scope) {
    scope.join_or([](const ts::failed_error& error) { error.rethrow_cause(); });
  });
}

// No subtask ends until it is cancelled. A raw task cannot be withdrawn: it runs, and reads a flag.
void add_withdrawal_row(catalog& rows, std::size_t count) {
  const auto by_handles = [count] {
    auto scope = ts::open();
    for (std::size_t index = 0; index != count; ++index) {
      auto handle = scope.fork([] { poll_scope(); });
      handle.cancel();
      if (handle.state() == ts::subtask_state::unavailable) count_in(index);
    }
    scope.join();
  };
  const auto by_flags = [count] {
    std::vector<std::atomic<bool>> withdrawn(count);
    tbb::task_group group;
    for (std::size_t index = 0; index != count; ++index) {
      group.run([&flag = withdrawn[index], index] {
        while (!flag.load(std::memory_order_acquire)) {
        }
        count_in(index);
      });
      withdrawn[index].store(true, std::memory_order_release);
    }
    group.wait();
  };
  add_form(rows, "cancel each of " + spelled(count) + " subtasks", numbered_subtasks(count),
           {"taskscope", by_handles}, {"task_group", by_flags});
}

}  // namespace

void add_form_rows(catalog& rows) {
  add_all_row(rows, std::make_index_sequence<2>{});
  add_all_row(rows, std::make_index_sequence<8>{});
  add_race_rows(rows);
  add_call_rows(rows);
  add_inherit_rows(rows);
  add_join_rows(rows, 8);
  for (const std::size_t count : {std::size_t{8}, rows.large(10'000)}) {
    add_withdrawal_row(rows, count);
  }
}

}  // namespace bench
