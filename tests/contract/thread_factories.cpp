// A thread for each subtask.

#include <pthread.h>

#include <array>
#include <functional>
#include <set>

#include "prelude.hpp"

namespace contract::thread_factories {

// Makes plain threads, and knows when each has really ended.
struct workshop {
  [[nodiscard]] ts::thread_factory factory() {
    return [this](std::function<void()> body) {
      if (++calls == failing_call) throw planted_error("no thread");
      return std::thread([token = threads.token(), run = std::move(body)] {
        run();
        give_others_a_chance();
      });
    };
  }
  std::atomic<int> calls = 0;
  int failing_call = 0;
  lifetime threads;
};

TEST_CASE("each subtask gets a thread of its own and join joins them") {
  workshop shop;
  gate all(12);
  auto scope = ts::open(ts::all_successful<std::thread::id>{}, {.threads = shop.factory()});
  for (int index = 0; index != 12; ++index) {
    scope.fork([&] {
      all.arrive();
      all.hold();
      return std::this_thread::get_id();
    });
  }
  const auto ids = scope.join();
  CHECK(shop.threads.alive() == 0);
  CHECK(shop.calls == 12);
  CHECK(std::set(ids.begin(), ids.end()).size() == 12);
}

TEST_CASE("cancellation and deadlines and scoped values reach those threads") {
  const ts::scoped_value<int> request;
  workshop shop;
  sleepers slow;
  request.with(7, [&] {
    auto scope = ts::open({.timeout = 1h, .threads = shop.factory()});
    scope.fork([&] {
      CHECK(request.get() == 7);
      CHECK(this_task::deadline().has_value());
      sleep_in_scope(slow);
    });
    slow.wait_until_asleep();
    scope.close();
    CHECK(shop.threads.alive() == 0);
  });
  CHECK(slow.interrupted_by(cancel_reason::closed));
  CHECK(shop.calls == 1);
}

TEST_CASE("a subtask that never runs gets no thread") {
  workshop shop;
  auto scope = ts::open(ts::await_all{}, {.threads = shop.factory()});
  auto broken = scope.fork(throwing("source"));
  scope.fork(ts::after(broken), [](int) {});
  wait_for_result(broken);
  scope.cancel();
  scope.fork(returning(1));
  scope.join();
  CHECK(shop.calls == 1);
}

TEST_CASE("if the factory throws fork throws and nothing is forked") {
  workshop shop;
  shop.failing_call = 2;
  lifetime callable;
  auto scope = ts::open(ts::all_successful<int>{}, {.threads = shop.factory()});
  scope.fork(returning(1));
  CHECK_THROWS_AS(scope.fork([token = callable.token()] { return 2; }), planted_error);
  CHECK(callable.alive() == 0);
  scope.fork(returning(3));
  CHECK(scope.join() == std::vector{1, 3});
}

TEST_CASE("if the factory throws for a start that was put off that subtask fails") {
  workshop shop;
  shop.failing_call = 2;
  gate release;
  bool limited = false;
  SUBCASE("by an edge") {}
  SUBCASE("by a limit") { limited = true; }
  auto scope =
      ts::open(ts::await_all{}, {.threads = shop.factory(), .max_concurrency = limited ? 1U : 0U});
  auto first = scope.fork(returning_after(release, 1));
  auto second = limited ? scope.fork(returning(2))
                        : scope.fork(ts::after(first), [](int value) { return value; });
  auto third = scope.fork(ts::after(first), [](int value) { return value + 2; });
  release.arrive();
  scope.join();
  CHECK(first.get() == 1);
  CHECK(second.state() != third.state());
  CHECK_THROWS_AS((second.state() == failed ? second : third).get(), planted_error);
}

TEST_CASE("a factory that returns no thread is refused") {
  auto scope = ts::open(
      {.name = "idle", .threads = [](const std::function<void()>&) { return std::thread(); }});
  check_says(thrown<std::logic_error>([&] { scope.fork(returning(1)); }), {"idle", "must return"});
  scope.join();
}

TEST_CASE("threads obey the limits") {
  workshop shop;
  crowd running;
  auto scope = ts::open({.threads = shop.factory(), .max_concurrency = 2, .max_pending = 4});
  for (int index = 0; index != 12; ++index) {
    scope.fork([&] {
      running.enter();
      this_task::sleep_for(200us);
      running.leave();
    });
  }
  scope.join();
  CHECK(running.peak() <= 2);
  CHECK(shop.calls == 12);
}

TEST_CASE("named_threads counts across scopes and keeps the number of a long name") {
  const auto factory = ts::named_threads("a-prefix-too-long-for-linux-");
  for (const char* expected : {"a-prefix-too-l0", "a-prefix-too-l1"}) {
    std::array<char, 16> name{};
    in_subtask([&] { pthread_getname_np(pthread_self(), name.data(), name.size()); },
               {.threads = factory});
    CHECK(std::string(name.data()) == expected);
  }
}

TEST_CASE("the factory is called once for each subtask while others finish") {
  std::atomic<int> calls = 0;
  const auto counting_factory = [&](std::function<void()> body) {
    ++calls;
    return std::thread(std::move(body));
  };
  auto scope = ts::open({.threads = counting_factory});
  for (int index = 0; index != 500; ++index) scope.fork([] {});
  scope.join();
  CHECK(calls == 500);
}

}  // namespace contract::thread_factories
