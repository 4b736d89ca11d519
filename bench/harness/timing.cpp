#include "harness/timing.hpp"

#include <oneapi/tbb/task_group.h>

#include <memory>
#include <optional>
#include <utility>

#include "harness/tally.hpp"

namespace bench {
namespace {

struct stretch {
  std::uint64_t repeats = 0;
  seconds elapsed{};
};

// The batches grow, so that reading the clock costs nothing beside a short operation.
stretch repeat_for(seconds budget, const operation& run) {
  stretch done;
  const auto start = clock::now();
  do {
    const std::uint64_t batch = done.repeats / 8 + 1;
    for (std::uint64_t count = 0; count != batch; ++count) run();
    done = {done.repeats + batch, clock::now() - start};
  } while (done.elapsed < budget);
  return done;
}

double nanoseconds_each(const contender& who, seconds budget, std::uint64_t right_result) {
  const std::uint64_t before = tally::total();
  stretch warm_up;
  stretch measured;
  who.around([&] {
    // The warm-up wakes the workers and refills the caches after the other side's turn. An
    // operation that outlasts the budget needs none.
    warm_up = repeat_for(budget / 8, who.run);
    measured = warm_up.elapsed < budget ? repeat_for(budget, who.run) : std::exchange(warm_up, {});
  });
  check(tally::total() - before == (warm_up.repeats + measured.repeats) * right_result,
        "wrong result");
  return nanoseconds_in(measured.elapsed) / static_cast<double>(measured.repeats);
}

std::uint64_t result_of(const operation& reference) {
  const std::uint64_t before = tally::total();
  reference();
  const std::uint64_t result = tally::total() - before;
  check(result != 0, "the reference gave nothing to check against");
  return result;
}

}  // namespace

void directly(const operation& loop) { loop(); }

void in_tbb_task(const operation& loop) {
  tbb::task_group host;
  host.run_and_wait(loop);
}

work giving(std::uint64_t result, std::size_t units, std::string unit) {
  return {units, std::move(unit), [result] { tally::add(result); }};
}

work numbered_subtasks(std::size_t count) { return giving(sum_of_values(count), count, "subtask"); }

void add_timed(catalog& rows, std::string name, target goal, const work& job,
               const std::vector<contender>& contenders) {
  row timed{.name = std::move(name), .goal = goal, .sides = {}, .per = job.unit};
  const auto right_result = std::make_shared<std::optional<std::uint64_t>>();
  for (const contender& who : contenders) {
    const auto sample = [=](seconds budget) {
      if (!*right_result) *right_result = result_of(job.reference);
      return nanoseconds_each(who, budget, **right_result) / static_cast<double>(job.units);
    };
    timed.sides.push_back({who.name, sample, who.baseline});
  }
  rows.rows.push_back(std::move(timed));
}

}  // namespace bench
