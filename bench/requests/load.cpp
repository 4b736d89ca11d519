#include "load.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>

namespace requests {
namespace {

using std::chrono::steady_clock;
using namespace std::chrono_literals;

class handler {
 public:
  handler(const workload& work, const server& on, const request& asked, time_point deadline)
      : work_(work), on_(on), asked_(asked), deadline_(deadline), found_(asked.count) {}

  /// Returns whether the answer is right.
  bool run(shape code) {
    const std::size_t count = asked_.count;
    switch (code) {
      case shape::fan_out:
        fan_out(0, count);
        break;
      case shape::nested:
        descend(0, count);
        break;
      case shape::with_wait:
        fan_out(0, count / 2);
        on_.sleep_for(std::chrono::microseconds(200));
        fan_out(count / 2, count);
        break;
      case shape::parallel_for:
        tbb::parallel_for(std::size_t{0}, count, [this](std::size_t index) { search(index); });
        break;
      case shape::serial_yielding:
      case shape::serial:
        for (std::size_t index = 0; index != count; ++index) {
          search(index);
          if (code == shape::serial_yielding) on_.yield();
        }
    }
    return work_.is_right(asked_, found_);
  }

 private:
  void search(std::size_t index) { found_[index] = work_.search(asked_, index); }

  void fan_out(std::size_t begin, std::size_t end) {
    on_.fork_join(end - begin, deadline_, [=, this](std::size_t index) { search(begin + index); });
  }

  void descend(std::size_t begin, std::size_t end) {
    constexpr std::size_t width = 4;
    if (end - begin <= width) return fan_out(begin, end);
    const auto edge = [=](std::size_t part) { return begin + (end - begin) * part / width; };
    on_.fork_join(width, deadline_, [&](std::size_t part) { descend(edge(part), edge(part + 1)); });
  }

  const workload& work_;
  const server& on_;
  const request& asked_;
  time_point deadline_;
  std::vector<text_search::hits> found_;
};

}  // namespace

run_result run_load(const workload& work, shape code, const std::vector<request>& schedule,
                    side which, std::optional<seconds> budget) {
  const auto ticks = [](seconds time) { return std::chrono::round<steady_clock::duration>(time); };
  run_result result{.latencies = decltype(result.latencies)(schedule.size())};
  std::vector<time_point> ends(schedule.size());
  std::atomic<bool> is_wrong = false;
  std::unique_ptr<server> target = make_server(which);
  const server& on = *target;
  // By then its threads are up, and those of the last run have come to rest.
  const time_point start =
      steady_clock::now() + std::min(ticks(schedule.size() * 10us), ticks(25ms));
  for (std::size_t index = 0; index != schedule.size(); ++index) {
    const request& asked = schedule[index];
    std::this_thread::sleep_until(start + ticks(asked.arrival));
    const time_point submitted = steady_clock::now();
    const time_point deadline = budget ? submitted + ticks(*budget) : no_deadline;
    target->submit(
        asked.is_large, deadline,
        [&, deadline] {
          if (!handler(work, on, asked, deadline).run(code)) is_wrong = true;
        },
        [&, index, submitted, deadline](bool is_answered) {
          const time_point end = ends[index] = steady_clock::now();
          if (!is_answered && end < deadline) is_wrong = true;
          if (is_answered && end <= deadline) result.latencies[index] = end - submitted;
        });
  }
  target->drain();
  if (is_wrong) throw std::logic_error("a handler gave a wrong answer");
  result.length = std::ranges::max(ends) - start;
  return result;
}

}  // namespace requests
