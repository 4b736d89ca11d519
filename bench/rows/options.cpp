// What each option and feature adds to a scope of empty subtasks, beside the nearest raw code.

#include <oneapi/tbb/parallel_pipeline.h>

#include <chrono>
#include <memory>
#include <thread>

#include "rows/families.hpp"
#include "rows/ways.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

void add_option(catalog& rows, const std::string& name, std::size_t count, target goal,
                const contender& ours, const contender& raw) {
  add_timed(rows, "options: " + spelled(count) + " with " + name, goal, numbered_subtasks(count),
            {ours, raw});
}

// Building the options is part of the cost, as it is for a user.
template <std::invocable MakeOptions>
contender scope_with(std::size_t count, MakeOptions make, setting around = directly) {
  return {"taskscope", [=] { fork_and_join(ts::open(make()), count, count_in); },
          std::move(around)};
}

ts::options no_options() { return {}; }

void add_deadline_rows(catalog& rows, std::size_t count) {
  const auto request = [stop = std::stop_source()] {
    return ts::options{.name = "request", .timeout = 1h, .stop = stop.get_token()};
  };
  add_option(rows, "a name, a timeout and a stop token", count, {0.5}, scope_with(count, request),
             empty_tasks(count));
  const auto under_deadline = [](const operation& loop) { ts::within({.timeout = 1h}, loop); };
  add_option(rows, "a reserve", count, no_target,
             scope_with(
                 count, [] { return ts::options{.reserve = 1s}; }, under_deadline),
             empty_tasks(count));
}

const ts::scoped_value<std::uint64_t> weight;

void add_context_rows(catalog& rows, std::size_t count) {
  const auto read_weight = [](std::size_t index) { tally::add(weight.get() * value_of(index)); };
  add_option(rows, "a scoped value", count, no_target,
             {"taskscope", [=] { weight.with(1, [&] { on_scope::each(count, read_weight); }); }},
             empty_tasks(count));

  // The observer keeps the tally here, so the row fails if it misses an event.
  struct counting_observer : ts::observer {
    void on_subtask_start(const ts::scope_view& /*scope*/, std::size_t index) override {
      count_in(index);
    }
  };
  const auto observed = [](const operation& loop) {
    const ts::observation installed = ts::observe(std::make_shared<counting_observer>());
    loop();
  };
  add_option(rows, "an observer", count, no_target,
             {"taskscope", [=] { on_scope::each(count, [](std::size_t /*index*/) {}); }, observed},
             empty_tasks(count));

  // Subtask 0 forks all the others.
  const auto from_subtask = [count](auto&& fork) {
    fork([count, fork] {
      for (std::size_t index = 1; index != count; ++index) fork([index] { count_in(index); });
      count_in(0);
    });
  };
  add_option(rows, "any_task_may_fork", count, no_target,
             {"taskscope",
              [=] {
                auto scope = ts::open({.any_task_may_fork = true});
                from_subtask([&scope](const auto& body) { scope.fork(body); });
                scope.join();
              }},
             {"task_group", [=] {
                tbb::task_group group;
                from_subtask([&group](const auto& body) { group.run(body); });
                group.wait();
              }});
}

tbb::filter<void, std::size_t> counting_to(std::size_t count, std::size_t& next) {
  return {tbb::filter_mode::serial_in_order, [count, &next](tbb::flow_control& control) {
            if (next == count) control.stop();
            return next++;
          }};
}

void add_limit_rows(catalog& rows, std::size_t count) {
  constexpr std::size_t concurrency = 2;
  const auto limited_pipeline = [count] {
    std::size_t next = 0;
    tbb::parallel_pipeline(
        concurrency, counting_to(count, next) &
                         tbb::make_filter<std::size_t, void>(tbb::filter_mode::parallel, count_in));
  };
  add_option(rows, "max_concurrency 2", count, no_target,
             scope_with(count, [] { return ts::options{.max_concurrency = concurrency}; }),
             {"parallel_pipeline", limited_pipeline});

  constexpr std::size_t pending = 64;
  constexpr auto produce_value = [](std::size_t index) { return value_of(index); };
  constexpr auto consume_value = [](std::uint64_t value) { tally::add(value); };
  const auto stream = [=] {
    fork_and_join(ts::open(ts::consume<std::uint64_t>(consume_value), {.max_pending = pending}),
                  count, produce_value);
  };
  const auto pipeline = [=] {
    std::size_t next = 0;
    tbb::parallel_pipeline(pending, counting_to(count, next) &
                                        tbb::make_filter<std::size_t, std::uint64_t>(
                                            tbb::filter_mode::parallel, produce_value) &
                                        tbb::make_filter<std::uint64_t, void>(
                                            tbb::filter_mode::serial_out_of_order, consume_value));
  };
  add_option(rows, "max_pending 64 and consume", count, no_target, {"taskscope", stream},
             {"parallel_pipeline", pipeline});
}

void add_thread_row(catalog& rows, std::size_t count) {
  const auto plain_threads = [count] {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (std::size_t index = 0; index != count; ++index) threads.emplace_back(count_in, index);
  };
  add_option(rows, "a thread factory", count, no_target,
             scope_with(count, [] { return ts::options{.threads = ts::named_threads("bench")}; }),
             {"jthread", plain_threads});
}

void add_arena_rows(catalog& rows, std::size_t count) {
  static tbb::task_arena* lasting = nullptr;
  const auto with_arena = [](const operation& loop) {
    tbb::task_arena arena(tbb::this_task_arena::max_concurrency());
    lasting = &arena;
    loop();
    lasting = nullptr;
  };
  const operation tasks = empty_tasks(count).run;
  add_option(rows, "a lasting arena", count, no_target,
             scope_with(
                 count, [] { return ts::options{.arena = lasting}; }, with_arena),
             {"task_group", [tasks] { lasting->execute(tasks); }, with_arena});

  // The other way to isolate a scope, against the default.
  const auto in_new_arena = [tasks] {
    tbb::task_arena(tbb::this_task_arena::max_concurrency()).execute(tasks);
  };
  add_option(rows, "the default isolation", count, no_target, scope_with(count, no_options),
             {"an arena for each scope", in_new_arena});
}

}  // namespace

void add_option_rows(catalog& rows) {
  for (const std::size_t count : {std::size_t{2}, rows.large(10'000)}) {
    add_deadline_rows(rows, count);
    add_context_rows(rows, count);
    add_arena_rows(rows, count);
  }
  for (const std::size_t count : {std::size_t{8}, rows.large(10'000)}) add_limit_rows(rows, count);
  for (const std::size_t count : {2U, 64U}) add_thread_row(rows, count);
}

}  // namespace bench
