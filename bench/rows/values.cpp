// Subtasks that return values, through each joiner and through handles. Raw tasks have no result,
// so they write to a vector. Every subtask runs in every row: none of the joiners stops early.

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <array>
#include <numeric>
#include <span>

#include "rows/families.hpp"
#include "rows/ways.hpp"

namespace bench {
namespace {

using number = std::uint64_t;

constexpr target with_values{3};
constexpr std::size_t most_values = 100'000;
constexpr auto produce = [](std::size_t index) { return value_of(index); };
constexpr auto get_value = [](const auto& holder) { return holder.get(); };

template <class Range, class Projection = std::identity>
void tally_all(const Range& results, Projection project = {}) {
  number sum = 0;
  for (const auto& result : results) sum += project(result);
  tally::add(sum);
}

std::span<const std::size_t> indices(std::size_t count) {
  static const auto all = [] {
    std::vector<std::size_t> numbers(most_values);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }();
  return std::span(all).first(count);
}

template <class Make = decltype(produce), class Projection = std::identity>
contender tasks_into_vector(std::size_t count, Make make = {}, Projection project = {}) {
  return {"task_group", [=] {
            std::vector<decltype(make(0))> results(count);
            on_task_group::each(count, [&](std::size_t index) { results[index] = make(index); });
            tally_all(results, project);
          }};
}

template <ts::joiner Joiner, class Make = decltype(produce), class Projection = std::identity>
void through_handles(std::size_t count, Make make = {}, Projection project = {}) {
  std::vector<ts::subtask<decltype(make(0))>> handles;
  handles.reserve(count);
  auto scope = ts::open(Joiner{});
  for (std::size_t index = 0; index != count; ++index) {
    handles.push_back(scope.fork([make, index] { return make(index); }));
  }
  scope.join();
  tally_all(handles, [&](const auto& handle) { return project(handle.get()); });
}

class summing_joiner {
 public:
  using value_type = number;

  bool on_complete(ts::outcome<number>&& ended) {
    sum_ += ended.get();
    return false;
  }

  [[nodiscard]] number result() const { return sum_; }

 private:
  number sum_ = 0;
};

// Shaped like a std::expected that holds an error, so that any_successful waits for all of them.
struct refusal {
  number code;
  [[nodiscard]] static bool has_value() { return false; }
  [[nodiscard]] number error() const { return code; }
};

refusal refuse(std::size_t index) {
  count_in(index);
  return {value_of(index)};
}

void add_joiner_rows(catalog& rows, std::size_t count, target goal) {
  const auto add = [&](const std::string& name, const operation& ours) {
    add_timed(rows, "values: " + spelled(count) + " through " + name, goal,
              numbered_subtasks(count), {{"taskscope", ours}, tasks_into_vector(count)});
  };
  const auto join = [count](auto joiner) {
    return fork_and_join(ts::open(std::move(joiner)), count, produce);
  };
  add("kept handles", [=] { through_handles<ts::await_all_successful>(count); });
  add("all_successful", [=] { tally_all(join(ts::all_successful<number>{})); });
  if (count < 64) return;

  add("await_all", [=] { through_handles<ts::await_all>(count); });
  add("await_all_or_throw", [=] { through_handles<ts::await_all_or_throw>(count); });
  add("any_successful", [=] {
    const auto first = fork_and_join(ts::open(ts::any_successful<refusal>{}), count,
                                     [](std::size_t index) { return refuse(index); });
    check(first.error() != 0, "any_successful lost its result");
  });
  add("all_until", [=] {
    const auto is_zero = [](const ts::outcome<number>& ended) { return ended.get() == 0; };
    tally_all(join(ts::all_until<number>(is_zero)), get_value);
  });
  add("quorum", [=] { tally_all(join(ts::quorum<number>(count, count))); });
  add("collect", [=] { tally_all(join(ts::collect<number>{}), get_value); });
  add("consume", [=] {
    number sum = 0;
    join(ts::consume<number>([&sum](number value) { sum += value; }));
    tally::add(sum);
  });
  add("a user joiner", [=] { tally::add(join(summing_joiner{})); });
  add("dropped handles",
      [=] { fork_and_join(ts::open(), count, [](std::size_t index) { return refuse(index); }); });
}

// TBB's loops cut a range into a few chunks, where these forms fork a subtask for each element.
void add_range_rows(catalog& rows, std::size_t count) {
  const auto map_in_chunks = [count] {
    const std::span input = indices(count);
    std::vector<number> results(count);
    tbb::parallel_for(std::size_t{0}, count,
                      [&](std::size_t index) { results[index] = produce(input[index]); });
    tally_all(results);
  };
  const std::string prefix = "values: " + spelled(count) + " through ";
  add_timed(rows, prefix + "map", with_values, numbered_subtasks(count),
            {{"taskscope", [count] { tally_all(ts::map(indices(count), produce)); }},
             tasks_into_vector(count),
             {.name = "parallel_for", .run = map_in_chunks, .baseline = false}});
  add_timed(rows, prefix + "for_each", with_values, numbered_subtasks(count),
            {{"taskscope", [count] { ts::for_each(indices(count), count_in); }},
             empty_tasks(count),
             {.name = "parallel_for_each",
              .run = [count] { tbb::parallel_for_each(indices(count), count_in); },
              .baseline = false}});
}

using bulk = std::array<number, 64>;

template <std::size_t Words>
auto bulky_callable(std::size_t index) {
  std::array<number, Words> payload;
  payload.fill(value_of(index));
  return [payload, index] { tally::add(payload[index % payload.size()]); };
}

template <std::size_t Words>
void add_callable_row(catalog& rows, std::size_t count) {
  const auto on_scopes = [count] {
    auto scope = ts::open();
    for (std::size_t index = 0; index != count; ++index) scope.fork(bulky_callable<Words>(index));
    scope.join();
  };
  const auto on_group = [count] {
    tbb::task_group group;
    for (std::size_t index = 1; index != count; ++index) group.run(bulky_callable<Words>(index));
    group.run_and_wait(bulky_callable<Words>(0));
  };
  add_timed(rows,
            "values: " + spelled(count) + " callables of " +
                spelled(sizeof(bulky_callable<Words>(0))) + " bytes",
            no_target, numbered_subtasks(count),
            {{"taskscope", on_scopes}, {"task_group", on_group}});
}

void add_bulky_rows(catalog& rows, std::size_t count) {
  add_callable_row<64>(rows, count);
  add_callable_row<256>(rows, count);

  const auto make = [](std::size_t index) {
    bulk result;
    result.fill(value_of(index));
    return result;
  };
  const auto last = [](const bulk& result) { return result.back(); };
  add_timed(rows, "values: " + spelled(count) + " results of 512 bytes", no_target,
            numbered_subtasks(count),
            {{"taskscope", [=] { through_handles<ts::await_all_successful>(count, make, last); }},
             tasks_into_vector(count, make, last)});
}

}  // namespace

void add_value_rows(catalog& rows) {
  add_joiner_rows(rows, 8, no_target);
  for (const std::size_t count : {std::size_t{64}, rows.large(most_values)}) {
    add_joiner_rows(rows, count, with_values);
    add_range_rows(rows, count);
  }
  for (const std::size_t count : {std::size_t{8}, rows.large(10'000)}) add_bulky_rows(rows, count);
}

}  // namespace bench
