// Usage: interleavings quick|slow PROTOCOL     runs the protocol's searches of that suite
//        interleavings quick|slow reduction    compares the reduced search with the others
//        interleavings find PROTOCOL BUG       succeeds if a search finds the seeded bug

#include <sys/single_threaded.h>

#include <csignal>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "schedule.hpp"
#include "search.hpp"

namespace model {
namespace {

constinit const check* first_check = nullptr;
constinit const comparison* first_comparison = nullptr;

struct job {
  [[nodiscard]] search_plan plan() const {
    return {.program = subject->program,
            .how = within.bound == exhaustive ? method::reduced : method::merging,
            .bound = within.bound,
            .variant = within.form};
  }

  const check* subject;
  extent within;
};

template <std::predicate<const extent&> Filter>
std::vector<job> jobs_of(std::string_view protocol, Filter wanted) {
  std::vector<job> found;
  for (const check* next = first_check; next != nullptr; next = next->next) {
    for (const std::optional<extent>& within : next->searched) {
      if (next->protocol == protocol && within && wanted(*within)) found.push_back({next, *within});
    }
  }
  if (found.empty()) std::printf("There is no such search.\n");
  return found;
}

void report(const job& done, const search_result& result) {
  const unsigned bound = done.within.bound;
  const std::string reach = bound == exhaustive ? "exhaustive" : "bound " + std::to_string(bound);
  std::printf(
      "%s (%s, %zu runs): %s%s\n", result.failed ? "fails" : "holds", reach.c_str(), result.runs,
      done.subject->promise,
      done.within.form == when_others_rest ? ", if join() waits for the others to rest" : "");
  if (const auto& failed = result.failed) {
    std::printf("  %s (thread %u, at %p)\nThe schedule, as addresses for addr2line -ie:",
                failed->problem, failed->thread, failed->site);
    print_schedule();
  }
  std::fflush(stdout);
}

bool run_checks(suite when, std::string_view protocol) {
  const std::vector<job> jobs =
      jobs_of(protocol, [&](const extent& next) { return next.when == when; });
  for (const job& next : jobs) {
    const search_result result = explore(next.plan());
    report(next, result);
    if (result.failed) return false;
  }
  return !jobs.empty();
}

// The searches take turns, with ever more runs each, so that a long one hides no quick find. They
// are the protocol's exhaustive ones, if it has any.
bool find_bug(std::string_view protocol, const char* bug) {
  std::vector<job> jobs =
      jobs_of(protocol, [](const extent& next) { return next.bound == exhaustive; });
  if (jobs.empty()) {
    jobs = jobs_of(protocol, [](const extent& next) { return next.when == suite::quick; });
  }
  for (std::size_t most_runs = 16; !jobs.empty(); most_runs *= 4) {
    for (auto next = jobs.begin(); next != jobs.end();) {
      search_plan plan = next->plan();
      plan.most_runs = most_runs;
      plan.bug = bug;
      const search_result result = explore(plan);
      if (result.failed) {
        report(*next, result);
        return true;
      }
      next = result.runs < most_runs ? jobs.erase(next) : next + 1;
    }
  }
  std::printf("No search found the seeded bug.\n");
  return false;
}

bool agrees(const comparison& subject) {
  std::size_t reduced_runs = 0;
  std::size_t other_runs = 0;
  std::size_t outcomes = 0;
  unsigned failures = 0;
  for (unsigned index = 0; index != subject.variants; ++index) {
    search_plan plan{.program = subject.program,
                     .how = method::reduced,
                     .variant = index,
                     .lists_outcomes = true};
    const search_result reduced = explore(plan);
    plan.how = subject.reference;
    plan.bound = subject.within.bound;
    const search_result other = explore(plan);
    if (reduced.failed.has_value() != other.failed.has_value() ||
        (!other.failed && reduced.outcomes != other.outcomes)) {
      std::printf("differs: %s, variant %u\n", subject.subject, index);
      for (const search_result* next : {&reduced, &other}) {
        std::printf("  %zu outcomes, %s\n", next->outcomes.size(),
                    next->failed ? next->failed->problem : "no failure");
      }
      return false;
    }
    reduced_runs += reduced.runs;
    other_runs += other.runs;
    outcomes += other.failed ? 0 : other.outcomes.size();
    failures += other.failed ? 1U : 0U;
  }
  std::printf("agrees: %s (%u programs, %u failing, %zu outcomes; %zu runs against %zu)\n",
              subject.subject, subject.variants, failures, outcomes, reduced_runs, other_runs);
  std::fflush(stdout);
  return outcomes > subject.variants;  // or there was nothing to miss
}

bool run_comparisons(suite when) {
  for (const comparison* next = first_comparison; next != nullptr; next = next->next) {
    if (next->within.when == when && !agrees(*next)) return false;
  }
  return true;
}

bool run_command(const std::vector<std::string_view>& words) {
  if (words.size() == 3 && words[0] == "find") return find_bug(words[1], words[2].data());
  if (words.size() == 2 && (words[0] == "quick" || words[0] == "slow")) {
    const suite when = words[0] == "quick" ? suite::quick : suite::slow;
    return words[1] == "reduction" ? run_comparisons(when) : run_checks(when, words[1]);
  }
  std::printf("Usage: interleavings quick|slow PROTOCOL, or interleavings find PROTOCOL BUG\n");
  return false;
}

}  // namespace

check::check(const char* of_protocol, const char* what, const extent_list& searches, void (*body)())
    : protocol(of_protocol),
      promise(what),
      searched(searches),
      program(body),
      next(std::exchange(first_check, this)) {}

comparison::comparison(const char* what, extent of_reference, method against, unsigned count,
                       void (*body)())
    : subject(what),
      within(of_reference),
      reference(against),
      variants(count),
      program(body),
      next(std::exchange(first_comparison, this)) {}

void before_join() noexcept {
  if (variant() == when_others_rest) await_rest();
}

}  // namespace model

int main(int argc, char** argv) {
  __libc_single_threaded = 0;  // or std::shared_ptr would not use atomics
  std::signal(SIGSEGV, [](int /*signal*/) { model::fail("segmentation fault"); });
  return model::run_command({argv + 1, argv + argc}) ? EXIT_SUCCESS : EXIT_FAILURE;
}
