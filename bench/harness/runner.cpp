#include "harness/runner.hpp"

#include <benchmark/benchmark.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/version.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <thread>

#include "harness/core_distance.hpp"
#include "harness/verdict.hpp"

namespace bench {
namespace {

void on_threads(int threads, const std::function<void()>& measure) {
  // With as many threads as cores, the rows run as a user's code would: on a plain thread.
  if (threads == tbb::info::default_concurrency()) return measure();
  const tbb::global_control workers(tbb::global_control::max_allowed_parallelism,
                                    static_cast<std::size_t>(threads));
  tbb::task_arena(threads).execute(measure);
}

std::string full_name(const row& owner, const side& one) { return owner.name + "/" + one.name; }

double sample_in_fresh_process(const std::string& side_name, int threads, bool quick) {
  const std::string command = "'" + std::filesystem::read_symlink("/proc/self/exe").string() +
                              "' --only-side='" + side_name +
                              "' --threads=" + std::to_string(threads) + (quick ? " --quick" : "");
  FILE* const child = popen(command.c_str(), "r");
  check(child != nullptr, "could not start a process");
  std::array<char, 64> answer{};
  const bool answered = std::fgets(answer.data(), answer.size(), child) != nullptr;
  check(pclose(child) == 0 && answered, "its process failed");
  return std::stod(answer.data());
}

bool print_one_sample(const catalog& rows, const std::string& side_name, int threads) {
  for (const row& each : rows.rows) {
    for (const side& one : each.sides) {
      if (full_name(each, one) != side_name) continue;
      on_threads(threads, [&] { std::cout << one.sample({}) << '\n'; });
      return true;
    }
  }
  return false;
}

// One cost for each side. They take their turns from `first` on.
std::vector<double> play_round(const row& measured, std::size_t first, int threads,
                               const plan& settings) {
  const std::size_t count = measured.sides.size();
  const seconds turn(settings.quick ? 0
                                    : settings.seconds / settings.rounds / static_cast<int>(count));
  std::vector<double> costs(count);
  for (std::size_t step = 0; step != count; ++step) {
    const std::size_t index = (first + step) % count;
    const side& one = measured.sides[index];
    try {
      costs[index] = measured.fresh_process ? sample_in_fresh_process(full_name(measured, one),
                                                                      threads, settings.quick)
                                            : one.sample(turn);
    } catch (const std::exception& error) {
      throw std::runtime_error(one.name + ": " + error.what());
    }
  }
  return costs;
}

std::vector<double> play_round_that_counts(const row& measured, std::size_t first, int threads,
                                           const plan& settings) {
  const auto are_near = [&] {
    return settings.near == 0 || round_trip_between_cores().count() <= settings.near;
  };
  for (const auto limit = clock::now() + std::chrono::minutes(10); clock::now() < limit;) {
    if (!are_near()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));  // idle cores are moved sooner
      continue;
    }
    std::vector<double> costs = play_round(measured, first, threads, settings);
    if (are_near()) return costs;
  }
  throw std::runtime_error("the cores were never as near as --near asks");
}

std::vector<samples> take_turns(benchmark::State& state, const row& measured, int threads,
                                const plan& settings) try {
  std::vector<samples> costs(measured.sides.size());
  // The order rotates, so that no side always finds what the same other side left behind.
  for (std::size_t first = 0; state.KeepRunning(); ++first) {
    const std::vector<double> round = play_round_that_counts(measured, first, threads, settings);
    for (std::size_t index = 0; index != costs.size(); ++index)
      costs[index].push_back(round[index]);
  }
  return costs;
} catch (const std::exception&) {
  while (state.KeepRunning()) continue;  // the library aborts if its loop is left early
  throw;
}

void measure_row(benchmark::State& state, const row& measured, int threads,
                 const plan& settings) try {
  std::vector<samples> costs;
  on_threads(threads, [&] { costs = take_turns(state, measured, threads, settings); });
  const verdict result = judge(measured, threads, costs);
  state.SetLabel(result.line);
  for (std::size_t index = 0; index != costs.size(); ++index) {
    state.counters["best of " + measured.sides[index].name] = result.best[index];
  }
  if (result.ratio) state.counters["ratio"] = *result.ratio;
  if (result.met) state.counters["met"] = *result.met ? 1 : 0;
  if (measured.goal.ratio != 0) state.counters["target"] = measured.goal.ratio;
} catch (const std::exception& error) {
  state.SetLabel("| " + measured.name + " | " + std::to_string(threads) + " | FAILED, " +
                 error.what() + " |");
  state.counters["failed"] = 1;
}

class table_reporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override {
    GetOutputStream() << table_header << '\n';
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& each : runs) {
      GetOutputStream() << each.report_label << '\n' << std::flush;
      failures_ += each.counters.count("failed");
      if (const auto met = each.counters.find("met"); met != each.counters.end()) {
        ++targets_;
        if (met->second.value != 0) ++targets_met_;
      }
    }
  }

  void Finalize() override {
    GetOutputStream() << "\nTargets met: " << targets_met_ << " of " << targets_
                      << ". Rows that failed: " << failures_ << ".\n";
  }

  [[nodiscard]] bool all_right() const { return failures_ == 0; }

 private:
  std::size_t targets_ = 0;
  std::size_t targets_met_ = 0;
  std::size_t failures_ = 0;
};

void initialize_library(const plan& settings) {
  static std::string program = "taskscope_bench";  // the library keeps a pointer to it
  std::string output = "--benchmark_out=" + settings.json_file;
  std::string list = "--benchmark_list_tests=" + std::to_string(int{settings.list});
  std::array arguments{program.data(), output.data(), list.data()};
  auto count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  benchmark::AddCustomContext("onetbb", TBB_runtime_version());
  benchmark::AddCustomContext("compiler", __VERSION__);
}

}  // namespace

bool run(const catalog& rows, const plan& settings) {
  std::vector<int> thread_counts = settings.threads;
  if (thread_counts.empty()) thread_counts = {tbb::info::default_concurrency()};
  if (!settings.only_side.empty()) {
    return print_one_sample(rows, settings.only_side, thread_counts.front());
  }

  initialize_library(settings);
  for (const int threads : thread_counts) {
    for (const row& each : rows.rows) {
      benchmark::RegisterBenchmark(
          (each.name + "/threads:" + std::to_string(threads)).c_str(),
          [&, threads](benchmark::State& state) { measure_row(state, each, threads, settings); })
          ->Iterations(settings.quick ? 1 : std::min(settings.rounds, each.most_rounds));
    }
  }
  table_reporter table;
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks(&table, settings.filter);
  benchmark::Shutdown();
  return matched != 0 && table.all_right();
}

}  // namespace bench
