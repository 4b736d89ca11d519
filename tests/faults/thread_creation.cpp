// The system has no more threads to give: not to the timer, to spares or to a factory.

#include <doctest/doctest.h>
#include <oneapi/tbb/task_group.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <latch>
#include <optional>
#include <stop_token>
#include <system_error>
#include <taskscope/service.hpp>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "programs.hpp"
#include "support/waiting.hpp"

namespace faults {
namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;

// Makes std::thread's constructor fail. oneTBB's workers, which choose their stack size, start.
class thread_shortage {
 public:
  thread_shortage() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
    pthread_setattr_default_np(&impossible);
    pthread_attr_destroy(&impossible);
  }
  thread_shortage(const thread_shortage&) = delete;

  ~thread_shortage() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};

TEST_CASE("without new threads every program is right, or gets system_error") {
  const thread_shortage shortage;
  REQUIRE_THROWS_AS(std::thread([] {}).join(), std::system_error);
  for (const program& subject : programs()) {
    INFO("program: ", doctest::String(subject.name));
    check_survives<std::system_error>(subject.run);
  }
}

TEST_CASE("without spare threads sleepers take turns, and afterwards they overlap again") {
  const std::vector<int> sleepers(40);
  std::atomic<std::size_t> woken = 0;
  {
    const thread_shortage shortage;
    ts::for_each(sleepers, [&](int /*sleeper*/) {
      ts::this_task::sleep_for(100us);
      ++woken;
    });
  }
  CHECK(woken == sleepers.size());

  std::latch together(std::ssize(sleepers));
  ts::for_each(sleepers,
               [&](int /*sleeper*/) { ts::blocking([&] { together.arrive_and_wait(); }); });
}

TEST_CASE("a factory may fail at any call: that fork throws, or that subtask fails") {
  constexpr int forks = 4;
  for (const std::size_t limit : {0U, 1U, 2U}) {
    for (int failing = 0; failing != forks; ++failing) {
      CAPTURE(limit);
      CAPTURE(failing);
      const auto factory = [failing, calls = 0](std::function<void()> body) mutable {
        if (calls++ == failing) throw std::system_error(EAGAIN, std::generic_category());
        return std::thread(std::move(body));
      };
      int errors = 0;
      std::atomic<int> runs = 0;
      auto scope = ts::open(ts::collect<>{}, {.threads = factory, .max_concurrency = limit});
      for (int index = 0; index != forks; ++index) {
        try {
          scope.fork([&runs, held = fragile(index)] { ++runs; });
        } catch (const std::system_error&) {
          ++errors;
        }
      }
      for (const ts::outcome<void>& ended : scope.join()) {
        if (ended.state() == ts::subtask_state::success) continue;
        CHECK_THROWS_AS(ended.get(), std::system_error);
        ++errors;
      }
      CHECK(errors == 1);
      CHECK(runs == forks - 1);
      CHECK(fragile::alive == 0);
    }
  }
}

TEST_CASE("without new threads a service answers every request, and then overlaps them again" *
          doctest::test_suite("empty pool") * doctest::skip()) {
  constexpr int rounds = 3;
  constexpr int requests = 12;
  std::atomic<int> answers = 0;
  ts::service service;
  {
    const thread_shortage shortage;
    CHECK_THROWS_AS(ts::service(), std::system_error);
    const auto nap = [] { ts::this_task::sleep_for(200us); };
    const auto done = [&](const ts::outcome<void>& /*ended*/) { ++answers; };
    // The service falls idle between rounds, so it must find its threads again.
    for (int round = 1; round <= rounds; ++round) {
      for (int index = 0; index != requests; ++index) {
        const auto request = service.submit(
            {.timeout = index % 4 == 1 ? 100us : 24h}, [nap] { ts::all(nap, nap); }, done);
        if (index % 4 == 2) request.cancel();
      }
      support::hold_until([&] { return answers == round * requests; });
      support::give_others_a_chance();
    }
    for (const auto timeout : {0h, 24h}) {
      CHECK(service.submit({.timeout = timeout}, nap, done).wait_for(support::patience));
      support::give_others_a_chance();
    }
  }
  std::latch together(requests);
  for (int index = 0; index != requests; ++index) {
    service.submit([&] { ts::blocking([&] { together.arrive_and_wait(); }); });
  }
  service.drain();
  CHECK(answers == rounds * requests + 2);
  CHECK(service.stats().failed == 0);
}

void check_names_the_timer(const std::function<void()>& needs_timer) {
  CHECK_THROWS_WITH_AS(needs_timer(), doctest::Contains("timer thread"), std::system_error);
  CHECK(ts::snapshot().empty());
}

void await_stop_token() {
  std::latch stopped(1);
  const std::stop_callback on_stop(ts::this_task::stop_token(), [&] { stopped.count_down(); });
  stopped.wait();
}

TEST_CASE("what needs the timer says that it could not start, and works once it can" *
          doctest::test_suite("no timer") * doctest::skip()) {
  std::optional<thread_shortage> shortage(std::in_place);
  check_names_the_timer([] { ts::open({.timeout = 24h}).close(); });
  check_names_the_timer([] { ts::within({.timeout = 24h}, [] {}); });
  check_names_the_timer([] { ts::service().drain(); });
  check_names_the_timer(
      [] { tbb::task_group().run_and_wait([] { ts::this_task::sleep_for(24h); }); });
  check_names_the_timer(
      [] { tbb::task_group().run_and_wait([] { static_cast<void>(ts::open().stop_token()); }); });
  check_names_the_timer([] {
    auto scope = ts::open();
    scope.fork(fragile(1));
    scope.join_until(std::chrono::steady_clock::now() + 24h);
  });
  CHECK(fragile::alive == 0);

  shortage.reset();
  CHECK_THROWS_AS(ts::all({.timeout = 10ms}, await_stop_token), ts::timeout_error);
}

}  // namespace
}  // namespace faults
