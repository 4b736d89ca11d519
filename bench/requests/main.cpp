// The request benchmark. docs/request-benchmark.md describes its method.

#include <fmt/core.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/version.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "load.hpp"

namespace requests {
namespace {

constexpr std::array<handler, 3> handlers{on_plain_group, on_tuned_group, on_scope};
constexpr double latency_load = 0.6;
constexpr double overload = 2;

// A figure for each handler.
using figures = std::array<double, handlers.size()>;

enum class better : bool { lower, higher };

void print_row(const std::string& name, const figures& row, better direction, int decimals) {
  const auto [plain, tuned, scope] = row;
  const auto gain = [&, ours = scope](double raw) -> std::string {
    const double ratio = direction == better::higher ? ours / raw : raw / ours;
    return std::isfinite(ratio) ? fmt::format("{:.2f}x", ratio) : "-";
  };
  fmt::print("| {0} | {1:.{6}f} | {2:.{6}f} | {3:.{6}f} | {4} | {5} |\n", name, plain, tuned, scope,
             gain(plain), gain(tuned), decimals);
  std::fflush(stdout);
}

// A whole number of long requests, with their share of short ones.
std::size_t requests_in(seconds length, double per_second) {
  return one_long_in *
         static_cast<std::size_t>(std::ceil(length.count() * per_second / one_long_in));
}

class contest {
 public:
  contest(const workload& work, dispatch model, seconds length, unsigned rounds)
      : work_(work),
        model_(model),
        round_length_(length / rounds / handlers.size()),
        rounds_(rounds) {}

  void run() const {
    const double capacity = measure_throughput();
    measure_latency(latency_load * capacity);
    measure_overload(overload * capacity);
  }

 private:
  // Each round has a new schedule, which the handlers take in turn; who goes first rotates.
  template <class Record>
  void take_turns(std::size_t count, double per_second, std::optional<seconds> budget,
                  Record record) const {
    for (unsigned round = 0; round != rounds_; ++round) {
      const std::vector<request> schedule = work_.schedule(count, per_second, round);
      for (std::size_t turn = 0; turn != handlers.size(); ++turn) {
        const std::size_t side = (round + turn) % handlers.size();
        record(side, schedule, run_load(work_, schedule, model_, handlers[side], budget));
      }
    }
  }

  // Returns that of the faster task_group.
  [[nodiscard]] double measure_throughput() const {
    constexpr double mean_shards = (long_shards + (one_long_in - 1.0) * short_shards) / one_long_in;
    const double ideal =
        tbb::info::default_concurrency() / (mean_shards * work_.shard_time().count());
    figures best{};
    take_turns(requests_in(0.15 * round_length_, ideal), std::numeric_limits<double>::infinity(),
               std::nullopt,
               [&](std::size_t side, const std::vector<request>& schedule, const run_result& run) {
                 best[side] = std::max(best[side],
                                       static_cast<double>(schedule.size()) / run.length.count());
               });
    print_row("throughput, requests/s", best, better::higher, 0);
    return std::max(best[0], best[1]);
  }

  void measure_latency(double per_second) const {
    using samples = std::array<std::vector<seconds>, handlers.size()>;
    samples of_short;
    samples of_long;
    samples waits;
    take_turns(requests_in(0.65 * round_length_, per_second), per_second, std::nullopt,
               [&](std::size_t side, const std::vector<request>& schedule, const run_result& run) {
                 for (std::size_t index = 0; index != schedule.size(); ++index) {
                   samples& kind = schedule[index].is_short() ? of_short : of_long;
                   kind[side].push_back(run.latencies[index].value());
                   if (schedule[index].is_short()) waits[side].push_back(run.waits[index]);
                 }
               });
    const auto print = [&](const char* kind, samples& all, double percent) {
      figures row{};
      for (std::size_t side = 0; side != row.size(); ++side) {
        std::ranges::sort(all[side]);
        const double rank = std::ceil(percent / 100 * static_cast<double>(all[side].size()));
        row[side] = 1000 * all[side][static_cast<std::size_t>(rank) - 1].count();
      }
      print_row(
          fmt::format("p{} of {} {} at {:.0f}/s, ms", percent, all[0].size(), kind, per_second),
          row, better::lower, 2);
    };
    for (const double percent : {50.0, 99.0, 99.9}) print("short", of_short, percent);
    print("waits for a thread", waits, 99.9);
    print("long", of_long, 50);
  }

  void measure_overload(double per_second) const {
    const seconds budget = 2.0 * long_shards * work_.shard_time();
    const std::size_t count = requests_in(0.2 * round_length_, per_second);
    figures in_time{};
    take_turns(
        count, per_second, budget,
        [&](std::size_t side, const std::vector<request>& /*schedule*/, const run_result& run) {
          const auto late = std::ranges::count(run.latencies, std::optional<seconds>());
          in_time[side] +=
              100 * (1 - static_cast<double>(late) / static_cast<double>(count)) / rounds_;
        });
    print_row(
        fmt::format("answered within {:.0f} ms at {:.0f}/s, %", 1000 * budget.count(), per_second),
        in_time, better::higher, 1);
  }

  const workload& work_;
  dispatch model_;
  seconds round_length_;
  unsigned rounds_;
};

void print_heading(const std::string& model) {
  fmt::print(
      "\n| {} | plain `task_group` | tuned `task_group` | taskscope | against plain | against "
      "tuned |\n"
      "|---|--:|--:|--:|--:|--:|\n",
      model);
}

}  // namespace
}  // namespace requests

int main(int argc, char** argv) try {
  using namespace requests;
  std::string folder = ".";
  unsigned total_seconds = 45;
  bool quick = false;
  CLI::App app("One request handler on tbb::task_group and on scopes, under open-loop load.");
  app.option_defaults()->always_capture_default();
  app.add_option("folder", folder, "The text to search");
  app.add_option("--seconds", total_seconds, "About how long to run")->check(CLI::Range(1, 3600));
  app.add_flag("--quick", quick, "Only check that it works; the figures mean nothing");
  CLI11_PARSE(app, argc, argv);

  const workload work(folder);
  const seconds each((quick ? 1 : total_seconds) / 2.0);
  const unsigned rounds = quick ? 1 : 3;
  fmt::print("{} cores, oneTBB {}.{}, {:.0f} µs a shard. A ratio above 1 favours taskscope.\n",
             tbb::info::default_concurrency(), TBB_VERSION_MAJOR, TBB_VERSION_MINOR,
             1e6 * work.shard_time().count());
  print_heading(fmt::format("on {} request threads", request_thread_count()));
  contest(work, dispatch::request_threads, each, rounds).run();
  print_heading("as tasks in one arena");
  contest(work, dispatch::arena_tasks, each, rounds).run();
} catch (const std::exception& error) {
  fmt::print(stderr, "request_bench: {}\n", error.what());
  return 1;
}
