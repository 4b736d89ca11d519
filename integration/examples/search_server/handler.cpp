#include "search_server/handler.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <taskscope/taskscope.hpp>
#include <utility>
#include <vector>

namespace search_server {
namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;
using text_search::hits;
using text_search::query;

constexpr std::size_t hits_in_an_answer = 20;

// A name around a call that may hang makes it a line of its own in /debug/scopes.
void wait_for_dead_disk(std::size_t shard) {
  ts::within({.name = fmt::format("read shard {}", shard)},
             [] { ts::this_task::sleep_for(std::chrono::hours::max()); });
}

// The scope inherits the request's deadline, and ends `reserve` before it.
std::vector<ts::outcome<hits>> search_shards(const search_settings& shared, const query& wanted,
                                             ts::any_duration reserve) {
  const std::vector<text_search::shard>& shards = shared.files.shards();
  auto scope = ts::open(ts::collect<hits>{}, {.name = "shards", .reserve = reserve});
  for (std::size_t index = 0; index != shards.size(); ++index) {
    scope.fork([&, index] {
      spdlog::debug("searching shard {}", index);
      if (index == shared.stalled_shard) wait_for_dead_disk(index);
      return text_search::search_shard(shards[index], wanted, ts::this_task::is_cancelled);
    });
  }
  return scope.join();
}

answer rank(const std::vector<ts::outcome<hits>>& outcomes) {
  answer made;
  hits all;
  for (const ts::outcome<hits>& ended : outcomes) {
    if (ended.state() != ts::subtask_state::success) continue;
    all.insert(all.end(), ended.get().begin(), ended.get().end());
    ++made.shards_searched;
  }
  made.hit_count = all.size();
  made.best = text_search::best_of(std::move(all), hits_in_an_answer);
  return made;
}

}  // namespace

answer handle_search(const search_settings& shared, const query& wanted,
                     std::chrono::milliseconds budget) {
  // Time to rank what has been found, so that a partial answer still leaves within the budget.
  const auto reserve = std::min<std::chrono::microseconds>(budget, 500ms) / 5;
  answer made = rank(search_shards(shared, wanted, reserve));
  if (made.shards_searched == 0) throw ts::timeout_error("no shard was searched in time");
  return made;
}

}  // namespace search_server
