// A minute of mixed requests over loopback. Every answer is compared with a search on one thread.

#include <doctest/doctest.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <random>
#include <set>

#include "running_server.hpp"
#include "text_search/matching.hpp"

namespace soak {

using namespace std::chrono_literals;
using nlohmann::json;
using std::chrono::steady_clock;

constexpr auto length = 60s;
constexpr int clients = 8;
constexpr auto pace = 20ms;  // for each client, so at most 24,000 requests in all
constexpr long allowed_growth_kib = 8L * 1024;

struct question {
  std::string text;
  std::size_t edits;
  std::size_t hit_count;
  json best;
  std::set<json> all;
};

// How many answers there were of each kind.
using tally = std::map<std::string, int>;

std::string random_words(std::mt19937& random, int count) {
  std::string text;
  for (int word = 0; word != count; ++word) {
    if (word != 0) text += ' ';
    for (int letter = 0; letter != 5; ++letter) text += static_cast<char>('a' + random() % 8);
  }
  return text;
}

question answered(const text_search::corpus& files, const std::string& text, std::size_t edits) {
  const text_search::query wanted(text, edits);
  std::vector<json> found;
  for (const text_search::shard& part : files.shards()) {
    for (const auto& hit : text_search::search_shard(part, wanted, text_search::never_stop)) {
      found.push_back({{"file", hit.source->path},
                       {"line", hit.where->number},
                       {"edits", hit.edits},
                       {"text", hit.where->text}});
    }
  }
  question made{text, edits, found.size(), {}, {found.begin(), found.end()}};
  std::ranges::stable_sort(found, {}, [](const json& hit) { return hit.at("edits").get<int>(); });
  found.resize(std::min<std::size_t>(found.size(), 20));
  made.best = found;
  return made;
}

// Each of these returns the kind of answer, or what is wrong with it.

std::string ask(const running_server& site, const question& asked, bool hurried, unsigned budget) {
  const http_reply reply =
      site.get("/search", {{"q", asked.text}, {"edits", std::to_string(asked.edits)}},
               hurried ? http_fields{{"X-Budget-Ms", std::to_string(budget)}} : http_fields{});
  if (reply.status == 504 && hurried) return "late";
  if (reply.status != 200) return "wrong status " + std::to_string(reply.status);
  const json answer = reply.json();
  if (answer.at("request").dump() != reply.request_id()) return "wrong id";
  const json& hits = answer.at("hits");
  if (answer.at("complete") == true) {
    return answer.at("hit_count") == asked.hit_count && hits == asked.best ? "complete"
                                                                           : "wrong hits";
  }
  const bool genuine = std::all_of(hits.begin(), hits.end(),
                                   [&](const json& hit) { return asked.all.contains(hit); });
  return hurried && genuine && answer.at("hit_count") <= asked.hit_count ? "partial"
                                                                         : "wrong partial hits";
}

std::string misbehave(const running_server& site, std::size_t letters) {
  const int status = site.get("/search", {{"q", std::string(letters, 'a')}}).status;
  return status == (letters > 8192 ? 414 : 400) ? "refused" : "wrong refusal";
}

// Whether or not its search has begun, it must leave nothing behind.
std::string hang_up(const running_server& site, const question& asked) {
  const http_client leaving(site.port, get_request("/search", {{"q", asked.text}}));
  return "abandoned";
}

std::string look_inside(const running_server& site) {
  const json roots = site.get("/debug/scopes", {{"format", "json"}}).json();
  const bool requests = std::all_of(roots.begin(), roots.end(), [](const json& root) {
    return root.at("name").get<std::string>().starts_with("request ");
  });
  // A client may have a search that it has abandoned, besides the one that it waits for.
  return requests && roots.size() < std::size_t{2} * clients ? "snapshot" : "wrong snapshot";
}

tally be_a_client(const running_server& site, const std::vector<question>& questions, int seed,
                  steady_clock::time_point end) {
  std::mt19937 random(static_cast<unsigned>(seed));
  tally seen;
  for (auto now = steady_clock::now(); now < end; now = steady_clock::now()) {
    const auto dice = random() % 10;
    if (dice == 0) {
      ++seen[look_inside(site)];
    } else if (dice == 1) {
      ++seen[misbehave(site, random() % 2 == 0 ? 500 : 9000)];
    } else if (dice == 2) {
      ++seen[hang_up(site, questions[random() % questions.size()])];
    } else {
      const question& asked = questions[random() % questions.size()];
      ++seen[ask(site, asked, dice > 5, static_cast<unsigned>(random() % 12))];
    }
    std::this_thread::sleep_until(now + pace);
  }
  return seen;
}

long resident_kib(pid_t process) {
  long pages = 0;
  std::ifstream("/proc/" + std::to_string(process) + "/statm") >> pages >> pages;
  return pages * (getpagesize() / 1024);
}

TEST_CASE("the server holds a minute of mixed load, with flat memory and no wrong answer" *
          doctest::test_suite("soak")) {
  std::mt19937 random(7);
  const scratch_folder folder;
  for (int file = 0; file != 100; ++file) {
    std::string text;
    for (int line = 0; line != 30; ++line) text += random_words(random, 10) + '\n';
    folder.write(std::to_string(file), text);
  }
  const text_search::corpus files(folder.path());
  std::vector<question> questions;
  for (const int words : {1, 1, 1, 1, 2, 2, 2, 3, 12}) {
    const std::string text = random_words(random, words);
    questions.push_back(answered(files, text, text.size() * 3 / 8));
  }

  running_server site(folder.path(), {"--budget-ms=60000", "--trace"});
  const auto start = steady_clock::now();
  std::vector<std::future<tally>> load(clients);
  int seed = 0;
  for (auto& client : load) {
    client = std::async(std::launch::async, be_a_client, std::cref(site), std::cref(questions),
                        ++seed, start + length);
  }
  // The first third warms the threads' heaps, and fills the trace.
  std::vector<long> resident;
  for (auto time = length / 3; time <= length; time += 10s) {
    std::this_thread::sleep_until(start + time);
    resident.push_back(resident_kib(site.process.id()));
    std::cout << "after " << time.count() << " s: " << resident.back() << " KiB resident\n";
  }
  tally total;
  for (auto& client : load) {
    for (const auto& [kind, count] : client.get()) total[kind] += count;
  }

  for (const auto& [kind, count] : total) {
    std::cout << kind << ": " << count << '\n';
    CHECK_FALSE(kind.starts_with("wrong"));
  }
  for (const char* kind : {"complete", "partial", "late", "refused", "snapshot"}) {
    CHECK_MESSAGE(total.contains(kind), std::string(kind));
  }
  CHECK(resident.front() > 0);
  CHECK(std::ranges::max(resident) - resident.front() < allowed_growth_kib);
  wait_until([&] { return site.get("/debug/scopes").body == "no scope is open\n"; });
  wait_until([&] { return site.get("/metrics").body.find("_open 1\n") != std::string::npos; });
  site.process.send(SIGINT);
  CHECK(site.process.wait() == 0);
}

}  // namespace soak
