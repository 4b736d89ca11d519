// Which thread runs a stop callback, and what a slow one holds up.

#include <array>
#include <mutex>

#include "prelude.hpp"

namespace contract::stop_callbacks {

// Waits for nothing but the task's token, so only a thread that stops it can end this.
void await_token() {
  const std::stop_token token = this_task::stop_token();
  wait_until([&] { return token.stop_requested(); });
}

TEST_CASE("a thread that only notices a deadline runs no callback of a sibling") {
  for (int round = 0; round != 10; ++round) {
    std::atomic<bool> ran_on_noticer = false;
    std::atomic<std::thread::id> noticer;
    with_enough_time([&](std::chrono::milliseconds timeout) {
      gate listening;
      gate called;
      noticer = std::thread::id();
      auto scope = ts::open({.timeout = timeout});
      scope.fork([&](const std::stop_token& token) {
        const std::stop_callback note(token, [&] {
          if (std::this_thread::get_id() == noticer) ran_on_noticer = true;
          called.arrive();
        });
        listening.arrive();
        called.wait();
      });
      scope.fork([&] {
        wait_until([&] { return listening.is_open() || this_task::is_cancelled(); });
        noticer = std::this_thread::get_id();
        ts::all([] {
          while (!this_task::is_cancelled()) {
          }
        });
      });
      join_error<ts::timeout_error>(scope);
      return listening.is_open() && noticer != std::thread::id();
    });
    CHECK_FALSE(ran_on_noticer);
  }
}

TEST_CASE("a callback that is stuck delays the deadline of no other request") {
  gate stuck;
  gate released;
  const std::jthread other_request([&] {
    with_enough_time([&](std::chrono::milliseconds timeout) {
      auto scope = ts::open({.timeout = timeout});
      const std::stop_token token = scope.stop_token();
      const auto owner = std::this_thread::get_id();
      const std::stop_callback slow(token, [&] {
        if (std::this_thread::get_id() == owner) return;  // it was registered too late
        stuck.arrive();
        released.hold();
      });
      const bool is_in_time = !token.stop_requested();
      if (is_in_time) released.hold();
      return is_in_time || stuck.is_open();
    });
  });
  stuck.hold();
  thrown<ts::timeout_error>([] { ts::all({.timeout = 5ms}, await_token); });
  CHECK_FALSE(released.is_open());
  released.arrive();
}

TEST_CASE("the owner may hold a lock across join that a callback on the scope's token takes") {
  for (int round = 0; round != 20; ++round) {
    std::mutex mutex;
    gate called;
    auto scope = ts::open();
    const std::stop_callback on_stop(scope.stop_token(), [&] {
      const std::lock_guard lock(mutex);
      called.arrive();
    });
    scope.fork(wait_for_cancellation);
    std::unique_lock lock(mutex);
    std::jthread canceller;
    if (round % 2 == 0) {
      thrown<ts::timeout_error>([&] { scope.join_until(steady_clock::now() + 100us); });
    } else {
      canceller = std::jthread([&] { scope.cancel(); });
      scope.join();
    }
    CHECK(scope.stop_token().stop_requested());
    lock.unlock();
    called.hold();
  }
}

TEST_CASE("an observer that is slow to hear of a timeout delays the deadline of no other request") {
  struct slow_observer : ts::observer {
    void on_cancel(const ts::scope_view& scope, cancel_reason /*reason*/) override {
      if (scope.name() != "first") return;
      stuck.arrive();
      released.hold();
    }
    gate stuck;
    gate released;
  };
  const auto slow = std::make_shared<slow_observer>();
  const ts::observation installed = ts::observe(slow);
  const std::jthread first([&] {
    const auto scope = ts::open({.name = "first", .timeout = 5ms});
    slow->released.hold();
  });
  slow->stuck.hold();
  thrown<ts::timeout_error>([] { ts::all({.timeout = 5ms}, await_token); });
  CHECK_FALSE(slow->released.is_open());
  slow->released.arrive();
}

TEST_CASE("callbacks that wait for each other all run") {
  constexpr int count = 3;
  gate listening(count);
  gate all_called(count);
  auto scope = ts::open();
  for (int index = 0; index != count; ++index) {
    scope.fork([&](const std::stop_token& token) {
      const std::stop_callback meet(token, [&] {
        all_called.arrive();
        all_called.hold();
      });
      listening.arrive();
      all_called.wait();
    });
  }
  listening.wait();
  SUBCASE("after cancel()") {
    scope.cancel();
    scope.join();
  }
  SUBCASE("at a deadline") {
    thrown<ts::timeout_error>([&] { scope.join_until(steady_clock::now()); });
  }
  CHECK(all_called.is_open());
}

TEST_CASE("cancel() has stopped every token by the time it returns") {
  std::array<std::stop_token, 3> tokens;
  gate listening(tokens.size());
  gate checked;
  auto scope = ts::open();
  for (std::stop_token& token : tokens) {
    scope.fork([&] {
      token = this_task::stop_token();
      const std::stop_callback slow(token, give_others_a_chance);
      listening.arrive();
      checked.wait();
    });
  }
  listening.wait();
  scope.cancel();
  for (const std::stop_token& token : tokens) CHECK(token.stop_requested());
  checked.arrive();
  scope.join();
}

}  // namespace contract::stop_callbacks
