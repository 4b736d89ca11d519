// A CPU-bound request handler: approximate search over a folder, fanned out over shards under a
// deadline. It shows the four ways in which such a request ends.

#include <fmt/core.h>
#include <oneapi/tbb/task_group.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>
#include <taskscope/taskscope.hpp>
#include <vector>

#include "expect.hpp"
#include "text_search/matching.hpp"

namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;
using namespace text_search;
using milliseconds = std::chrono::duration<double, std::milli>;

struct request {
  const std::vector<shard>& shards;
  query wanted;
  milliseconds budget;

  // A cancelled subtask may return whatever it has: no scope delivers it.
  [[nodiscard]] hits search(const shard& part) const {
    return search_shard(part, wanted, ts::this_task::is_cancelled);
  }
};

// The handler. A failure or the deadline cancels the other shards, and join() then throws.
std::vector<hits> in_a_scope(const request& asked) {
  auto scope = ts::open(ts::all_successful<hits>{}, {.name = "all hits", .timeout = asked.budget});
  for (const shard& part : asked.shards) scope.fork([&] { return asked.search(part); });
  return scope.join();
}

std::vector<hits> on_a_task_group(const request& asked) {
  std::vector<hits> found(asked.shards.size());
  tbb::task_group group;
  for (std::size_t index = 0; index != found.size(); ++index) {
    group.run(
        [&, index] { found[index] = search_shard(asked.shards[index], asked.wanted, never_stop); });
  }
  group.wait();
  return found;
}

std::vector<hits> on_one_thread(const request& asked) {
  std::vector<hits> found;
  found.reserve(asked.shards.size());
  for (const shard& part : asked.shards) {
    found.push_back(search_shard(part, asked.wanted, never_stop));
  }
  return found;
}

class stopwatch {
 public:
  [[nodiscard]] milliseconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

void print(const hit& found) {
  fmt::print("  {}:{} ({} {}): \"{}\"\n", ts::printable(found.source->path), found.where->number,
             found.edits, found.edits == 1 ? "edit" : "edits", ts::printable(preview(found)));
}

void print_best(const std::vector<hits>& by_shard, std::size_t count) {
  hits all;
  for (const hits& found : by_shard) all.insert(all.end(), found.begin(), found.end());
  fmt::print("All hits: {}\n", all.size());
  for (const hit& found : best_of(all, count)) print(found);
}

// Returns the scope's time.
milliseconds show_times(const request& asked, const std::vector<hits>& reference) {
  const auto time = [&](const char* way, auto search) {
    milliseconds best = milliseconds::max();
    for (int round = 0; round != 3; ++round) {
      const stopwatch watch;
      const std::vector<hits> found = search(asked);
      best = std::min(best, watch.elapsed());
      expect(found == reference, "every way of searching gives the same hits");
    }
    fmt::print("  {:<16}{:8.2f} ms\n", way, best.count());
    return best;
  };
  fmt::print("\nThe same hits three ways, best of three runs\n");
  time("one thread", on_one_thread);
  time("tbb::task_group", on_a_task_group);
  return time("taskscope", in_a_scope);
}

// Checks the shards that were searched, and counts them.
std::size_t count_searched(const std::vector<ts::outcome<hits>>& outcomes,
                           const std::vector<hits>& reference) {
  std::size_t searched = 0;
  for (const ts::outcome<hits>& ended : outcomes) {
    if (ended.state() != ts::subtask_state::success) continue;
    expect(ended.get() == reference[ended.index()], "a shard that was cut short gives no result");
    ++searched;
  }
  return searched;
}

void show_first_hit(const request& asked, const std::vector<hits>& reference) {
  const auto has_hit = [](const ts::outcome<hits>& ended) {
    return ended.state() == ts::subtask_state::success && !ended.get().empty();
  };
  const stopwatch watch;
  auto scope =
      ts::open(ts::all_until<hits>(has_hit), {.name = "first hit", .timeout = asked.budget});
  for (const shard& part : asked.shards) scope.fork([&] { return asked.search(part); });
  const std::vector<ts::outcome<hits>> outcomes = scope.join();

  const std::size_t searched = count_searched(outcomes, reference);
  fmt::print("\nThe first hit cancels the rest: {:.2f} ms; shards searched {}, cancelled {}\n",
             watch.elapsed().count(), searched, outcomes.size() - searched);
  if (const auto winner = std::ranges::find_if(outcomes, has_hit); winner != outcomes.end()) {
    print(winner->get().front());
  } else {
    expect(searched == outcomes.size(), "without a hit, every shard is searched");
    fmt::print("  there is none\n");
  }
}

void show_failure(const request& asked) {
  const shard& broken = asked.shards[asked.shards.size() / 4];
  const stopwatch watch;
  auto scope = ts::open(ts::all_successful<hits>{}, {.name = "failing", .timeout = asked.budget});
  for (const shard& part : asked.shards) {
    scope.fork([&] {
      if (&part == &broken) throw std::runtime_error("the shard is corrupt");
      return asked.search(part);
    });
  }
  try {
    scope.join();
    expect(false, "a failing shard fails the request");
  } catch (const ts::failed_error& error) {
    fmt::print("\nA failing shard cancels the rest: {:.2f} ms\n  {}\n", watch.elapsed().count(),
               error.what());
  }
}

// collect returns what has finished by the deadline, where the other joiners throw timeout_error.
void show_timeout(const request& asked, const std::vector<hits>& reference, milliseconds budget) {
  const shard& stuck = asked.shards.front();
  const stopwatch watch;
  auto scope = ts::open(ts::collect<hits>{}, {.name = "late", .timeout = budget});
  for (const shard& part : asked.shards) {
    scope.fork([&] {
      if (&part == &stuck) ts::this_task::sleep_for(1h);
      return asked.search(part);
    });
  }
  const std::vector<ts::outcome<hits>> outcomes = scope.join();

  fmt::print("\nA budget of {:.2f} ms, and a shard that never answers: {:.2f} ms\n", budget.count(),
             watch.elapsed().count());
  fmt::print("  partial results from {} of {} shards\n", count_searched(outcomes, reference),
             outcomes.size());
  expect(outcomes.front().state() == ts::subtask_state::unavailable, "the stuck shard is given up");
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder = ".";
  std::string text = "structured concurency";
  unsigned edits = 2;
  unsigned shown = 5;
  unsigned budget_ms = 60'000;
  bool hits_only = false;
  CLI::App app("Approximate search over a folder of text files, in a scope.");
  app.option_defaults()->always_capture_default();
  app.add_option("folder", folder, "The folder, or one file");
  app.add_option("-q,--query", text, "What to look for; case and accents do not count");
  app.add_option("-e,--edits", edits, "How many letters may be missing, extra or wrong");
  app.add_option("--show", shown, "How many hits to print");
  app.add_option("--budget-ms", budget_ms, "The request's timeout");
  app.add_flag("--hits-only", hits_only, "Search once, and show nothing else");
  CLI11_PARSE(app, argc, argv);

  const query wanted(text, edits);
  const corpus files(folder);
  const request asked{files.shards(), wanted, milliseconds(budget_ms)};
  fmt::print("Looking for \"{}\"; edits allowed {}, files {}, shards {}\n\n", ts::printable(text),
             edits, files.file_count(), asked.shards.size());

  const std::vector<hits> reference = in_a_scope(asked);
  print_best(reference, shown);
  if (hits_only) return 0;
  const milliseconds full_time = show_times(asked, reference);
  show_first_hit(asked, reference);
  show_failure(asked);
  show_timeout(asked, reference, full_time / 2);
} catch (const std::exception& error) {
  fmt::print(stderr, "search: {}\n", error.what());
  return 1;
}
