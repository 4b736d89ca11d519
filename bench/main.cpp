#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>

#include "harness/runner.hpp"
#include "rows/families.hpp"

int main(int argc, char** argv) try {
  bench::plan plan;
  CLI::App app("Measures taskscope beside raw oneTBB, and prints a Markdown table of ratios.");
  app.add_option("filter,--filter", plan.filter, "A regular expression that selects rows by name");
  app.add_option("--threads", plan.threads, "Thread counts, such as 1,2,8; default: the cores")
      ->delimiter(',')
      ->check(CLI::Range(1, 256));
  app.add_option("--seconds", plan.seconds, "Time for a row, unless its work takes longer")
      ->capture_default_str()
      ->check(CLI::NonNegativeNumber);
  app.add_option("--rounds", plan.rounds, "Runs of each side in a row")
      ->capture_default_str()
      ->check(CLI::Range(1, 10'000));
  app.add_option(
         "--near", plan.near,
         "Count only rounds in which a round trip between two cores takes so many ns at most")
      ->check(CLI::PositiveNumber);
  app.add_option("--json", plan.json_file, "Also write the results to this file");
  app.add_flag("--quick", plan.quick, "Check each row once, at a small size; the figures are void");
  app.add_flag("--list", plan.list, "Print the names of the rows");
  app.add_option("--only-side", plan.only_side)->group("");  // how a row gets a fresh process
  CLI11_PARSE(app, argc, argv);

  return bench::run(bench::every_row(plan.quick), plan) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "taskscope_bench: " << error.what() << '\n';
  return 1;
}
