// The service's policy on more cores than the machine has. docs/request-benchmark.md describes it.
//
// Time moves in steps of one subtask. The policy and the gauge are the engine's own classes.

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "mixes.hpp"
#include "sched/size_gauge.hpp"
#include "sched/turn_policy.hpp"

namespace requests {
namespace {

using namespace taskscope::detail;

constexpr std::chrono::microseconds step{20};
constexpr std::size_t steps_per_tick = 50;

struct job {
  std::size_t arrival;  // in steps
  std::size_t size;
  std::size_t left = size;
  std::size_t end = 0;
};

std::vector<job> jobs_of(const std::vector<request>& schedule) {
  std::vector<job> jobs;
  jobs.reserve(schedule.size());
  for (const request& next : schedule) {
    jobs.push_back({static_cast<std::size_t>(next.arrival / step), next.count});
  }
  return jobs;
}

// Each step gives the cores to the first requests in line, at no cost.
void run_ideal(std::vector<job>& jobs, std::size_t cores, bool shortest_first) {
  std::vector<job*> line;
  auto next = jobs.begin();
  for (std::size_t time = 0; next != jobs.end() || !line.empty(); ++time) {
    for (; next != jobs.end() && next->arrival <= time; ++next) line.push_back(&*next);
    if (shortest_first) std::ranges::stable_sort(line, {}, &job::left);
    std::size_t free = cores;
    for (job* const served : line) {
      const std::size_t share = std::min(free, served->left);
      free -= share;
      served->left -= share;
      served->end = time + 1;
    }
    std::erase_if(line, [](const job* served) { return served->left == 0; });
  }
}

class service_model {
 public:
  explicit service_model(std::size_t cores) : cores_(cores) {}

  void run(std::vector<job>& jobs) {
    auto next = jobs.begin();
    for (time_ = 0; next != jobs.end() || unfinished_ != 0; ++time_) {
      for (; next != jobs.end() && next->arrival <= time_; ++next) submit(*next);
      if (time_ % steps_per_tick == 0) tick();
      // Helpers give way first, since they need no other thread to take their cores.
      std::ranges::partition(cores_, [](const core& each) { return !each.is_owner; });
      for (core& each : cores_) take_step(each);
    }
  }

 private:
  struct state;
  struct wish : core_claim {
    state* of = nullptr;
    bool is_queued = false;
  };
  struct state {
    job* work = nullptr;
    rank level = rank_of(taskscope::priority::normal, false);
    wish own;  // to start, or to resume
    wish help;
  };
  struct core {
    state* serving = nullptr;
    bool is_owner = false;
  };

  void submit(job& work) {
    state& added = states_.emplace_back();
    added.work = &work;
    added.own.of = added.help.of = &added;
    added.own.order = added.help.order = states_.size();
    ++unfinished_;
    queue(added.own, claim_kind::start);
  }

  void queue(wish& wanted, claim_kind kind) {
    unqueue(wanted);
    wanted.kind = kind;
    wanted.level = wanted.of->level;
    wanted.is_queued = true;
    policy_.push(wanted);
  }

  void unqueue(wish& wanted) {
    if (std::exchange(wanted.is_queued, false)) policy_.erase(wanted);
  }

  void tick() {
    rank_set running = 0;
    for (const core& each : cores_) {
      if (each.serving != nullptr) running |= set_of(each.serving->level);
    }
    policy_.tick(running);
  }

  void take_step(core& each) {
    if (each.serving != nullptr && each.serving->work->left == 0) leave(each);
    bool switches_threads = false;
    if (each.serving != nullptr) {
      const turn_policy::pressure now = policy_.who_gives_way(0);
      if (((each.is_owner ? now.owners : now.helpers) & set_of(each.serving->level)) != 0) {
        switches_threads = each.is_owner;
        if (each.is_owner) queue(each.serving->own, claim_kind::resume);
        each = {};
      }
    }
    if (each.serving == nullptr) {
      auto* const best = static_cast<wish*>(policy_.best());
      if (best == nullptr) return;
      policy_.grant(*best);
      best->is_queued = false;
      each = {best->of, best->kind != claim_kind::help};
      if (best->of->work->left != 0) queue(best->of->help, claim_kind::help);
      if (switches_threads || best->kind == claim_kind::resume) return;  // that takes a step
    }
    run_subtask(*each.serving);
  }

  void run_subtask(state& served) {
    job& work = *served.work;
    if (--work.left == 0) unqueue(served.help);
    if (!is_large(served.level) && (work.size - work.left) * step > sizes_.bound()) {
      served.level = as_large(served.level);
      if (served.help.is_queued) queue(served.help, claim_kind::help);
    }
  }

  void leave(core& each) {
    if (each.is_owner) {
      each.serving->work->end = time_;
      sizes_.add(each.serving->work->size * step);
      --unfinished_;
    }
    each = {};
  }

  std::vector<core> cores_;
  std::deque<state> states_;
  turn_policy policy_;
  size_gauge sizes_;
  std::size_t time_ = 0;
  std::size_t unfinished_ = 0;
};

// The p99 of the small and the median of the large, in milliseconds.
std::string figures_of(const std::vector<request>& schedule, const std::vector<job>& jobs) {
  std::vector<double> small;
  std::vector<double> large;
  for (std::size_t index = 0; index != jobs.size(); ++index) {
    const seconds latency = (jobs[index].end - jobs[index].arrival) * step;
    (schedule[index].is_large ? large : small).push_back(1000 * latency.count());
  }
  return fmt::format("{:.2f}, {:.2f}", percentile(small, 99), percentile(large, 50));
}

void simulate(const mix& of, std::size_t cores, int percent) {
  constexpr std::size_t count = 100'000;
  const double capacity = static_cast<double>(cores) / seconds(step).count() /
                          mean_shards(make_schedule(of, count, 1, 0));
  const std::vector<request> schedule = make_schedule(of, count, capacity * percent / 100, 0);
  std::vector<job> first_come = jobs_of(schedule);
  std::vector<job> shortest = first_come;
  std::vector<job> ours = first_come;
  run_ideal(first_come, cores, false);
  run_ideal(shortest, cores, true);
  service_model(cores).run(ours);
  fmt::print("| {}, {}% | {} | {} | {} | {} |\n", of.name, percent, cores,
             figures_of(schedule, first_come), figures_of(schedule, ours),
             figures_of(schedule, shortest));
}

}  // namespace
}  // namespace requests

int main() {
  using namespace requests;
  fmt::print(
      "| mix, load | cores | first come, first served | the service | shortest remaining first |\n"
      "|---|--:|--:|--:|--:|\n");
  for (const mix& of : {mix{"one in 50"}, mix{"log-normal", sizes::log_normal}}) {
    for (const std::size_t cores : {2U, 16U, 64U}) {
      for (const int percent : {60, 80}) simulate(of, cores, percent);
    }
  }
}
