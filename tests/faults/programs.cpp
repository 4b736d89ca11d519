#include "programs.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <stop_token>
#include <taskscope/taskscope.hpp>
#include <utility>
#include <vector>

#include "requests.hpp"

namespace faults {
namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;

constexpr const char* long_name = "a name that is too long for a short string";

struct planned {};

fragile fail_as_planned() { throw planned(); }

// Forks the numbers 1 to 3, and joins.
template <ts::joiner J>
auto join_three(J joiner, ts::options settings = {}) {
  auto scope = ts::open(std::move(joiner), std::move(settings));
  for (int number = 1; number <= 3; ++number) scope.fork(fragile(number));
  return scope.join();
}

bool is_one_two_three(const std::vector<fragile>& values) {
  return std::ranges::equal(values, std::array{1, 2, 3}, {}, &fragile::number);
}

bool is_one_two_three(const std::vector<ts::outcome<fragile>>& outcomes) {
  return std::ranges::equal(outcomes, std::array{1, 2, 3}, {},
                            [](const ts::outcome<fragile>& each) { return each.get().number(); });
}

bool all_with(ts::options settings) {
  return is_one_two_three(join_three(ts::all_successful<fragile>{}, std::move(settings)));
}

bool keep_handles() {
  auto scope = ts::open();
  auto small = scope.fork(fragile(1));
  auto large =
      scope.fork([two = std::pair(fragile(2), std::array<char, 8192>{})] { return two.first; });
  scope.join();
  return std::move(small).get().number() + large.get().number() == 3;
}

bool follow_graph(ts::options settings) {
  auto scope = ts::open(std::move(settings));
  std::array<ts::subtask<fragile>, 3> chain;
  chain[0] = scope.fork(fragile(1));
  chain[1] = scope.fork(ts::after(chain[0]), fragile(2));
  chain[2] = scope.fork(ts::after(chain[1]), fragile(3));
  const auto last = scope.fork(ts::after(chain), [&] { return chain[2].get(); });
  scope.join();
  return last.get().number() == 6;
}

bool stream_values() {
  int sum = 0;
  join_three(ts::consume<fragile>([&](const fragile& value) { sum += value.number(); }),
             {.max_concurrency = 2, .max_pending = 2});
  return sum == 6;
}

bool fail_two_levels_down() {
  const auto inner = [] {
    auto scope = ts::open(ts::await_all_or_throw{}, {.name = long_name});
    scope.fork(fail_as_planned);
    scope.fork(fail_as_planned);
    scope.join();
  };
  try {
    ts::all(inner, fragile(1));
  } catch (const planned&) {
    return true;
  }
  return false;
}

bool read_cancelled_handle() {
  auto scope = ts::open({.name = long_name});
  const std::stop_token token = scope.stop_token();
  scope.cancel();
  const auto never = scope.fork(fragile(1));
  scope.join();
  try {
    never.get();
  } catch (const ts::state_error&) {
    return token.stop_requested();
  }
  return false;
}

bool time_out_sleepers() {
  const auto sleeper = [held = fragile(1)](const std::stop_token& /*token*/) {
    ts::this_task::sleep_for(24h);
  };
  try {
    ts::all({.name = long_name, .timeout = 300us}, sleeper, sleeper);
  } catch (const ts::timeout_error&) {
    return true;
  }
  return false;
}

bool stop_from_inside() {
  const auto stop = std::make_unique<std::stop_source>();  // g++ 12 warns of a local one
  try {
    ts::within({.name = long_name, .timeout = 24h, .stop = stop->get_token()},
               [&] { ts::all(fragile(1), [&] { stop->request_stop(); }); });
  } catch (const ts::cancelled_error& error) {
    return error.reason() == ts::cancel_reason::stop_token;
  }
  return false;
}

bool shorten_deadline() {
  auto scope = ts::open();
  const auto value = scope.fork(fragile(1));
  scope.join_until(std::chrono::steady_clock::now() + 24h);
  return value.get().number() == 1;
}

bool fork_from_subtasks() {
  auto scope = ts::open(ts::all_successful<fragile>{}, {.any_task_may_fork = true});
  scope.fork([&] {
    scope.fork(fragile(2));
    scope.fork(fragile(3));
    return fragile(1);
  });
  return is_one_two_three(scope.join());
}

bool pass_through_tbb() {
  static const ts::scoped_value<fragile> bound;
  std::atomic<int> sum = 0;
  const auto add = [&](int /*index*/) { sum += std::get<0>(ts::all(bound.get())).number(); };
  const auto loop = [&] { ts::shielded([&] { tbb::parallel_for(0, 3, ts::inherit(add)); }); };
  bound.with(fragile(2), [&] { ts::all(loop); });
  tbb::parallel_for(0, 2, [&](int /*index*/) { sum += ts::any(fragile(1)).number(); });
  return sum == 8;
}

bool use_arena() {
  static tbb::task_arena arena(1);
  return all_with({.arena = &arena});
}

bool look_inside() {
  const ts::observation installed = ts::observe(std::make_shared<ts::observer>());
  const auto describe = [] { return ts::this_task::scope_path() + ts::to_text(ts::snapshot()); };
  return std::get<0>(ts::all({.name = long_name}, describe)).starts_with(long_name);
}

bool use_range_forms() {
  const auto copy = [](const fragile& value) { return value; };
  const std::array values{fragile(1), fragile(2), fragile(3)};
  ts::for_each(values, copy);
  return is_one_two_three(ts::map(values, copy));
}

bool hedge_past_a_failure() {
  // Its last attempt may meet the fault, and then the cause is the planned one.
  try {
    const auto ask = [](std::size_t attempt) {
      return attempt == 0 ? fail_as_planned() : fragile(1);
    };
    return ts::hedge(24h, 2, ask).number() == 1;
  } catch (const planned&) {
    return true;
  }
}

constexpr std::array all_programs{
    program{"handles", keep_handles},
    program{"all_successful", [] { return all_with({}); }},
    program{"any_successful",
            [] { return join_three(ts::any_successful<fragile>{}).number() > 0; }},
    program{"quorum", [] { return join_three(ts::quorum<fragile>(2, 3)).size() == 2; }},
    program{"collect", [] { return is_one_two_three(join_three(ts::collect<fragile>{})); }},
    program{"all_until",
            [] {
              const auto never = [](const ts::outcome<fragile>& /*ended*/) { return false; };
              return is_one_two_three(join_three(ts::all_until<fragile>(never)));
            }},
    program{"consume", stream_values},
    program{"graph", [] { return follow_graph({}); }},
    program{"failure", fail_two_levels_down},
    program{"cancel", read_cancelled_handle},
    program{"timeout", time_out_sleepers},
    program{"stop token", stop_from_inside},
    program{"join_until", shorten_deadline},
    program{"any_task_may_fork", fork_from_subtasks},
    program{"threads", [] { return all_with({.threads = ts::named_threads(long_name)}); }},
    program{"graph on threads",
            [] { return follow_graph({.threads = ts::named_threads(""), .max_concurrency = 1}); }},
    program{"TBB", pass_through_tbb},
    program{"arena", use_arena},
    program{"observer and snapshot", look_inside},
    program{"map and for_each", use_range_forms},
    program{"hedge", hedge_past_a_failure},
    program{"service", serve_requests},
};

}  // namespace

std::span<const program> programs() { return all_programs; }

}  // namespace faults
