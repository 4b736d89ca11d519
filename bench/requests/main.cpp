// The request benchmark. docs/request-benchmark.md describes its method.

#include <fmt/core.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/version.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <limits>
#include <string>
#include <vector>

#include "load.hpp"
#include "overheads.hpp"

namespace requests {
namespace {

constexpr std::array mixes{
    mix{"one in 50"},
    mix{"log-normal", sizes::log_normal},
    mix{"alike", sizes::alike},
    mix{"one in 5", sizes::one_in_5},
    mix{.name = "short subtasks", .shard_letters = 256},
    mix{.name = "long subtasks", .shard_letters = 16384},
    mix{.name = "bursts", .burst = 16},
    mix{.name = "nested", .code = shape::nested},
    mix{.name = "with a wait", .code = shape::with_wait},
    mix{.name = "parallel_for", .code = shape::parallel_for},
    mix{.name = "serial, yielding", .code = shape::serial_yielding},
    mix{.name = "serial, not yielding", .code = shape::serial},
};
constexpr std::size_t main_mixes = 3;  // the others are run at the higher load only

constexpr std::array sides{side::plain_group, side::isolated_group, side::two_arenas,
                           side::own_thread, side::service};
constexpr double at_once = std::numeric_limits<double>::infinity();

struct settings {
  std::string folder = ".";
  double run_seconds = 1;
  unsigned rounds = 5;
};

enum class better : bool { lower, higher };

struct round_result {
  std::vector<request> schedule;
  std::array<run_result, sides.size()> runs;
};

// In milliseconds.
std::vector<double> latencies_of(const std::vector<request>& schedule, const run_result& run,
                                 bool large) {
  std::vector<double> found;
  for (std::size_t index = 0; index != schedule.size(); ++index) {
    if (const auto time = run.latencies[index]; time && schedule[index].is_large == large) {
      found.push_back(1000 * time->count());
    }
  }
  return found;
}

// Prints each side's median over the rounds, and the medians of the rounds' ratios. Returns the
// figure of the better task_group.
template <std::invocable<const std::vector<request>&, const run_result&> Figure>
double print_row(const std::string& name, const std::vector<round_result>& rounds, better direction,
                 Figure figure) {
  std::array<std::vector<double>, sides.size()> values;
  for (const round_result& round : rounds) {
    for (std::size_t index = 0; index != sides.size(); ++index) {
      values[index].push_back(figure(round.schedule, round.runs[index]));
    }
  }
  const auto median = [&](std::size_t index) { return percentile(values[index], 50); };
  const auto gain_over = [&](std::size_t index) {
    std::vector<double> ratios;
    for (std::size_t round = 0; round != rounds.size(); ++round) {
      ratios.push_back(values[index][round] / values.back()[round]);
    }
    return direction == better::lower ? percentile(ratios, 50) : 1 / percentile(ratios, 50);
  };
  const std::size_t group = gain_over(0) < gain_over(1) ? 0 : 1;
  fmt::print("| {} |", name);
  for (std::size_t index = 0; index != sides.size(); ++index) {
    fmt::print(" {:.{}f} |", median(index), direction == better::lower ? 2 : 0);
  }
  fmt::print(" {:.2f}x | {:.2f}x | {:.2f}x |\n", gain_over(group), gain_over(2), gain_over(3));
  std::fflush(stdout);
  return median(group);
}

class contest {
 public:
  contest(const settings& wanted, const mix& of)
      : settings_(wanted), mix_(of), work_(wanted.folder, of.shard_letters) {}

  // Returns that of the better task_group.
  [[nodiscard]] double measure_throughput() const {
    const double ideal = tbb::info::default_concurrency() / work_.shard_time().count() /
                         mean_shards(make_schedule(mix_, 1000, at_once, 0));
    return print_row(fmt::format("{}: requests/s", mix_.name), take_turns(ideal / 4, at_once),
                     better::higher, [](const auto& schedule, const run_result& run) {
                       return static_cast<double>(schedule.size()) / run.length.count();
                     });
  }

  void measure_latency(double capacity, int percent) const {
    const double per_second = capacity * percent / 100;
    const std::vector<round_result> rounds = take_turns(per_second, per_second);
    const auto print = [&](const char* what, auto figure) {
      print_row(fmt::format("{}, {}%: {}, ms", mix_.name, percent, what), rounds, better::lower,
                figure);
    };
    print(mix_.spread == sizes::alike ? "p99" : "p99 of the small",
          [](const auto& all, const auto& run) {
            return percentile(latencies_of(all, run, false), 99);
          });
    print("mean", [](const auto& all, const run_result& run) {
      seconds sum{};
      for (const std::optional<seconds>& next : run.latencies) sum += next.value_or(seconds{});
      return 1000 * sum.count() / static_cast<double>(all.size());
    });
    if (mix_.spread == sizes::alike) return;
    print("median of the large", [](const auto& all, const auto& run) {
      return percentile(latencies_of(all, run, true), 50);
    });
  }

  void measure_overload(double capacity) const {
    const seconds budget = 2 * 512 * work_.shard_time();
    print_row(fmt::format("{}, 200%: answered in {:.0f} ms, %", mix_.name, 1000 * budget.count()),
              take_turns(capacity, 2 * capacity, budget), better::higher,
              [](const auto& all, const run_result& run) {
                const auto late = std::ranges::count(run.latencies, std::optional<seconds>());
                return 100 - 100 * static_cast<double>(late) / static_cast<double>(all.size());
              });
  }

 private:
  // Each round has a new schedule, which the sides take in turn; who goes first rotates.
  [[nodiscard]] std::vector<round_result> take_turns(double count_in_a_second, double per_second,
                                                     std::optional<seconds> budget = {}) const {
    const auto count =
        50 * static_cast<std::size_t>(std::ceil(count_in_a_second * settings_.run_seconds / 50));
    std::vector<round_result> rounds(settings_.rounds);
    for (unsigned number = 0; number != rounds.size(); ++number) {
      round_result& round = rounds[number];
      round.schedule = make_schedule(mix_, count, per_second, number);
      for (std::size_t turn = 0; turn != sides.size(); ++turn) {
        const std::size_t index = (number + turn) % sides.size();
        round.runs[index] = run_load(work_, mix_.code, round.schedule, sides[index], budget);
      }
    }
    return rounds;
  }

  const settings& settings_;
  const mix& mix_;
  workload work_;
};

void measure_overheads(const settings& wanted) {
  std::array<std::vector<double>, 6> cells;  // enqueue, service and ratio, for each of two rows
  std::vector<double> waits;
  const workload work(wanted.folder, mix{}.shard_letters);
  const auto count = static_cast<std::size_t>(50'000 * wanted.run_seconds);
  for (unsigned round = 0; round != wanted.rounds; ++round) {
    const empty_times raw = time_empty_requests(false, count);
    const empty_times ours = time_empty_requests(true, count);
    auto* cell = cells.begin();
    for (const auto member : {&empty_times::alone, &empty_times::in_batch}) {
      cell++->push_back(1e6 * (raw.*member).count());
      cell++->push_back(1e6 * (ours.*member).count());
      cell++->push_back(raw.*member / ours.*member);
    }
    waits.push_back(1e6 * time_high_beside_low(work, count / 200 + 1).count());
  }
  const auto median = [&](std::size_t index) { return percentile(cells[index], 50); };
  fmt::print("\n| µs | `enqueue` | service | ratio |\n|---|--:|--:|--:|\n");
  fmt::print("| an empty request, from submit to done | {:.1f} | {:.1f} | {:.2f}x |\n", median(0),
             median(1), median(2));
  fmt::print("| each of {} that are submitted at once | {:.2f} | {:.2f} | {:.2f}x |\n", count,
             median(3), median(4), median(5));
  fmt::print("| `high` beside cores full of `low`: the wait to start | | {:.0f} | |\n",
             percentile(waits, 50));
}

}  // namespace
}  // namespace requests

int main(int argc, char** argv) try {
  using namespace requests;
  settings wanted;
  std::string only;
  CLI::App app("One request handler on a service and on its rivals, under open-loop load.");
  app.option_defaults()->always_capture_default();
  app.add_option("folder", wanted.folder, "The text to search");
  app.add_option("--only", only, "The start of the name of a mix, or 'overheads'");
  app.add_option("--seconds", wanted.run_seconds, "The length of one run of one side")
      ->check(CLI::Range(0.001, 600.0));
  app.add_option("--rounds", wanted.rounds, "How often each is run")->check(CLI::Range(1, 1000));
  CLI11_PARSE(app, argc, argv);

  fmt::print("{} cores, oneTBB {}.{}. A ratio above 1 favours the service.\n\n",
             tbb::info::default_concurrency(), TBB_VERSION_MAJOR, TBB_VERSION_MINOR);
  fmt::print(
      "| mix, load: figure | plain group | isolated group | two arenas | own thread | service "
      "| against the better group | against two arenas | against own thread |\n"
      "|---|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  for (std::size_t index = 0; index != mixes.size(); ++index) {
    if (!mixes[index].name.starts_with(only)) continue;
    const contest next(wanted, mixes[index]);
    const double capacity = next.measure_throughput();
    if (index < main_mixes) next.measure_latency(capacity, 60);
    next.measure_latency(capacity, 80);
    if (index == 0) next.measure_overload(capacity);
  }
  if (std::string_view("overheads").starts_with(only)) measure_overheads(wanted);
} catch (const std::exception& error) {
  fmt::print(stderr, "request_bench: {}\n", error.what());
  return 1;
}
