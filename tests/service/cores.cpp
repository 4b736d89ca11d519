// How many requests and subtasks run at once, and what a wait does with its core.

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <sched.h>

#include "prelude.hpp"

namespace services::cores {

// Lets other threads in, so that too many would overlap even on one processor.
void visit(crowd& running) {
  running.enter();
  compute_for(10us);
  std::this_thread::yield();
  running.leave();
}

void meet_busily(gate& all) {
  all.arrive();
  stay_busy_until([&] { return all.is_open(); });
}

TEST_CASE("no more compute at once than the service's concurrency") {
  constexpr int count = 24;
  std::function<void(ts::service&, crowd&)> load;
  SUBCASE("requests") {
    load = [](ts::service& service, crowd& running) {
      for (int index = 0; index != count; ++index) service.submit([&] { visit(running); });
    };
  }
  SUBCASE("subtasks") {
    load = [](ts::service& service, crowd& running) {
      service.submit([&] {
        auto scope = ts::open();
        for (int index = 0; index != count; ++index) scope.fork([&] { visit(running); });
        scope.join();
      });
    };
  }
  SUBCASE("requests whose sleeps end together") {
    load = [](ts::service& service, crowd& running) {
      const auto morning = steady_clock::now() + 2ms;
      for (int index = 0; index != 8; ++index) {
        service.submit([&running, morning] {
          this_task::sleep_until(morning);
          visit(running);
        });
      }
    };
  }
  for (const int concurrency : {1, 2}) {
    CHECK(holds_in_a_row(2, [&] {
      crowd running;
      ts::service service({.concurrency = static_cast<std::size_t>(concurrency)});
      load(service, running);
      service.drain();
      return running.peak() <= concurrency;
    }));
  }
}

TEST_CASE("a request's TBB algorithms are as wide as the service, within TBB's own limit") {
  for (const std::size_t concurrency : {1U, 3U}) {
    ts::service service({.concurrency = concurrency});
    const int width = service.submit(tbb::this_task_arena::max_concurrency).get();
    CHECK(static_cast<std::size_t>(width) == std::min(concurrency, thread_limit()));
  }
}

TEST_CASE("TBB's workers run requests" * needs_threads(2)) {
  ts::service service({.concurrency = 2});
  std::atomic<bool> has_met_worker = false;
  // Each of the service's own threads has the first slot of its arena.
  const auto look = [&] {
    compute_for(200us);
    if (tbb::this_task_arena::current_thread_index() != 0) has_met_worker = true;
  };
  const auto limit = steady_clock::now() + 2min;
  while (!has_met_worker && steady_clock::now() < limit) {
    const auto first = service.submit(look);
    service.submit(look).wait();
    first.wait();
    std::this_thread::sleep_for(1ms);
  }
  CHECK(has_met_worker);
}

TEST_CASE("a request never sees its thread confined to fewer processors") {
  const auto processors = [] {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
  };
  const int usual = processors();
  std::atomic<int> confined = 0;
  ts::service service({.concurrency = 2});
  const auto request = [&] {
    for (int step = 0; step != 4; ++step) {
      if (processors() != usual) ++confined;
      compute_for(50us);
      this_task::sleep_for(5ms);
    }
  };
  bool is_pinned = false;
#ifndef TASKSCOPE_PORTABLE
  SUBCASE("as its submitter is") { is_pinned = true; }
#endif
  SUBCASE("by the service") {}
  std::thread([&] {
    cpu_set_t only{};
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &only);
    if (is_pinned) CHECK(sched_setaffinity(0, sizeof only, &only) == 0);
    for (int index = 0; index != 60; ++index) {
      service.submit(request);
      std::this_thread::sleep_for(200us);
    }
  }).join();
  service.drain();
  CHECK(confined == 0);
}

TEST_CASE("one request's subtasks fill every core") {
  ts::service_options settings;
  auto cores = std::min(thread_limit(), static_cast<std::size_t>(tbb::info::default_concurrency()));
  SUBCASE("by default") {}
  SUBCASE("of those that it was given") { cores = settings.concurrency = thread_limit(); }
  gate all(static_cast<int>(cores));
  const auto fan_out = [&] {
    auto scope = ts::open();
    for (std::size_t index = 0; index != cores; ++index) scope.fork([&] { meet_busily(all); });
    scope.join();
  };
  in_request(fan_out, settings);
  CHECK(all.is_open());
}

// On a busy machine a lone worker may linger in another arena for longer than a test can wait.
TEST_CASE("a request's parallel_for gets the service's other cores" * needs_threads(4)) {
  gate both(2);
  const auto body = [&](int /*index*/) {
    both.arrive();
    both.hold();
  };
  in_request([&] { tbb::parallel_for(0, 2, body, tbb::simple_partitioner()); }, {.concurrency = 2});
  CHECK(both.is_open());
}

TEST_CASE("a concurrency far beyond the machine's does no harm") {
  ts::service service({.concurrency = 1'000'000'000'000});
  for (int round = 0; round != 3; ++round) {
    CHECK(service.submit(returning(1)).get() == 1);
    give_others_a_chance();
  }
}

TEST_CASE("no more requests are begun and unfinished than max_running, waiting ones included") {
  crowd begun;
  gate full(3);
  gate may_end;
  ts::service service({.concurrency = 4, .max_running = 3});
  for (int index = 0; index != 10; ++index) {
    service.submit([&] {
      begun.enter();
      full.arrive();
      may_end.wait();
      begun.leave();
    });
  }
  full.hold();
  give_others_a_chance();
  CHECK(stats_of(service) == "7 queued, 3 running");
  may_end.arrive();
  service.drain();
  CHECK(begun.peak() == 3);
  CHECK(stats_of(service) == "10 succeeded");
}

TEST_CASE("eight requests in blocking all start on one core") {
  gate all(8);
  ts::service service({.concurrency = 1});
  for (int index = 0; index != 8; ++index) service.submit([&] { all.arrive_and_wait(); });
  service.drain();
  CHECK(stats_of(service) == "8 succeeded");
}

TEST_CASE("a request in blocking has left its core, even while it stays busy") {
  // Nothing else would let the second subtask in: the first is neither asleep nor outranked.
  gate both(2);
  const auto meet = [&] { ts::blocking([&] { meet_busily(both); }); };
  in_request([&] { ts::all(meet, meet); }, {.concurrency = 1});
  CHECK(both.is_open());
}

TEST_CASE("sleeping subtasks of several requests overlap on one core") {
  sleepers nap(30);
  ts::service service({.concurrency = 1});
  for (int index = 0; index != 3; ++index) {
    service.submit([&] {
      ts::for_each(std::vector<int>(5), [&](int /*pair*/) { ts::all(nap.task(), nap.task()); });
    });
  }
  nap.wait_until_asleep();
  CHECK(service.submit(returning(7)).get() == 7);
  service.cancel();
  service.drain();
  CHECK(nap.all_interrupted());
}

int count_down(ts::service& service, int levels) {
  if (levels == 0) return 0;
  return 1 + service.submit([&service, levels] { return count_down(service, levels - 1); }).get();
}

TEST_CASE("a request may submit to its own service and wait, to any depth") {
  for (const std::size_t concurrency : {1U, 2U}) {
    ts::service service({.concurrency = concurrency});
    CHECK(count_down(service, 20) == 20);
  }
}

TEST_CASE("two services share no queue, count or cancellation") {
  ts::service other;
  jammed_service jammed;
  const auto stuck = jammed.submit(returning(1));
  CHECK(other.submit(returning(2)).get() == 2);
  other.cancel();
  other.drain();
  CHECK(stats_of(other) == "1 succeeded");
  CHECK(stats_of(jammed) == "1 queued, 1 running");
  jammed.open();
  CHECK(stuck.get() == 1);
}

TEST_CASE("requests of two services may wait for each other") {
  ts::service front({.concurrency = 1});
  ts::service back({.concurrency = 1});
  const auto call_front = [&] { return front.submit(returning(7)).get(); };
  CHECK(front.submit([&] { return back.submit(call_front).get(); }).get() == 7);
}

TEST_CASE("a request may make, drain and destroy a service of its own") {
  in_request([] {
    ts::service inner;
    const auto request = inner.submit(returning(7));
    inner.drain();
    CHECK(request.get() == 7);
  });
}

}  // namespace services::cores
