// What an observer hears.

#include "prelude.hpp"

namespace contract::observers {

struct recorder : ts::observer {
  void on_open(const ts::scope_view& scope) override { events.note("open:" + scope.path()); }
  void on_cancel(const ts::scope_view& scope, cancel_reason reason) override {
    events.note("cancel:" + scope.path() + ':' + ts::to_string(reason));
  }
  void on_subtask_start(const ts::scope_view& /*scope*/, std::size_t index) override {
    events.note("start:" + std::to_string(index));
  }
  void on_subtask_end(const ts::scope_view& /*scope*/, std::size_t index, ts::subtask_state state,
                      const std::exception_ptr& error) override {
    const char* const ending = state == success ? "success" : "unavailable";
    events.note("end:" + std::to_string(index) + ':' +
                (state == failed ? ts::message_of(error) : ending));
  }
  void on_unreported_error(const ts::scope_view& /*scope*/,
                           const std::exception_ptr& error) override {
    unreported.note(ts::message_of(error));
    ++unreported_count;
  }
  void on_close(const ts::scope_view& scope) override { events.note("close:" + scope.path()); }

  journal events;
  journal unreported;
  std::atomic<int> unreported_count = 0;
};

struct observed {
  std::shared_ptr<recorder> heard = std::make_shared<recorder>();
  ts::observation installed = ts::observe(heard);
};

TEST_CASE("an observer hears of nested scopes and their subtasks in order") {
  const observed all;
  in_subtask([] { in_subtask(returning(1), {.name = "b"}); }, {.name = "a"});
  CHECK(all.heard->events.text() ==
        "open:a start:0 open:a/b start:0 end:0:success close:a/b end:0:success close:a");
}

TEST_CASE("an observer hears of a failure and its cancellation and nothing of what never ran") {
  const observed all;
  CHECK_THROWS_AS(ts::all({.name = "a", .max_concurrency = 1}, throwing("bad"), returning(1)),
                  planted_error);
  CHECK(all.heard->events.text() == "open:a start:0 cancel:a:joiner end:0:bad close:a");
  CHECK(all.heard->unreported_count == 0);
}

TEST_CASE("an observer hears once of each cancellation and of where it began") {
  const observed all;
  {
    auto scope = ts::open({.name = "a"});
    scope.fork([&] {
      const auto inner = ts::open({.name = "b"});
      scope.cancel();
      scope.cancel();
    });
    scope.join();
  }
  CHECK(all.heard->events.text() ==
        "open:a start:0 open:a/b cancel:a:requested cancel:a/b:requested close:a/b "
        "end:0:unavailable close:a");
}

TEST_CASE("a scope that is cancelled from the start is heard to open first") {
  const observed all;
  std::stop_source stop;
  stop.request_stop();
  ts::open({.name = "late", .timeout = 0s}).close();
  ts::open({.name = "stopped", .stop = stop.get_token()}).close();
  CHECK(all.heard->events.text() ==
        "open:late cancel:late:deadline close:late "
        "open:stopped cancel:stopped:stop_token close:stopped");
}

TEST_CASE("every error that no join reports goes to the observer once") {
  const observed all;
  gate started;
  SUBCASE("the joiner let it pass") {
    auto scope = ts::open(ts::await_all{});
    scope.fork(throwing("lost"));
    scope.join();
  }
  SUBCASE("another subtask won") {
    ts::any(
        {.max_concurrency = 1}, [] { return in_subtask(throwing("lost")), 0; }, returning(1));
  }
  SUBCASE("the scope timed out") {
    auto scope = ts::open();
    scope.fork(outlasting(started, "lost"));
    started.wait();
    CHECK_THROWS_AS(scope.join_until(steady_clock::now()), ts::timeout_error);
  }
  SUBCASE("the scope was closed") {
    auto scope = ts::open();
    wait_for_result(scope.fork(throwing("lost")));
    scope.close();
  }
  SUBCASE("the subtask had been cancelled") {
    auto scope = ts::open();
    auto unwanted = scope.fork(outlasting(started, "lost"));
    started.wait();
    unwanted.cancel();
    scope.join();
  }
  SUBCASE("a one-line form threw only the cause") {
    const auto fail = [&]() -> int {
      started.wait();
      throw planted_error("cause");
    };
    CHECK_THROWS_WITH_AS(ts::all(outlasting(started, "lost"), fail), "cause", planted_error);
  }
  SUBCASE("within was cancelled") {
    std::stop_source stop;
    const auto late = [&] {
      stop.request_stop();
      throw planted_error("lost");
    };
    CHECK_THROWS_AS(ts::within({.stop = stop.get_token()}, late), ts::cancelled_error);
  }
  CHECK(all.heard->unreported.text() == "lost");
}

TEST_CASE("errors that a failed_error has no room for go to the observer") {
  const observed all;
  const auto fail_forty_times = [] {
    auto scope = ts::open(ts::await_all_or_throw{});
    for (int index = 0; index != 40; ++index) scope.fork(throwing("many"));
    scope.join();
  };
  {
    auto scope = ts::open(ts::await_all_or_throw{});
    SUBCASE("in one scope") {
      for (int index = 0; index != 80; ++index) scope.fork(throwing("many"));
    }
    SUBCASE("from nested scopes") {
      scope.fork(fail_forty_times);
      scope.fork(fail_forty_times);
    }
    CHECK(join_error(scope).errors().size() == 64);
  }
  CHECK(all.heard->unreported_count == 80 - 64);
}

TEST_CASE("a scope reports to the observers that were installed when it was opened") {
  auto before = ts::open({.name = "before"});
  const observed lasting;
  observed brief;
  auto during = ts::open({.name = "during"});
  brief.installed = {};
  ts::open({.name = "after"}).close();
  during.close();
  before.close();
  CHECK(brief.heard->events.text() == "open:during cancel:during:closed close:during");
  CHECK(lasting.heard->events.text().find("open:after") != std::string::npos);
  CHECK(lasting.heard->events.text().find("before") == std::string::npos);
}

TEST_CASE("an observer that throws changes nothing and a null one is refused") {
  struct rude : ts::observer {
    void on_open(const ts::scope_view& /*scope*/) override { throw planted_error("open"); }
    void on_subtask_start(const ts::scope_view& /*scope*/, std::size_t /*index*/) override {
      throw planted_error("start");
    }
  };
  const auto installed = ts::observe(std::make_shared<rude>());
  CHECK(ts::any(returning(1)) == 1);
  CHECK_THROWS_AS(static_cast<void>(ts::observe(nullptr)), std::invalid_argument);
}

TEST_CASE("a reserve that is spent at the start is reported at once and after the opening") {
  ts::within({.name = "a", .timeout = 1h}, [] {
    const observed all;
    auto scope = ts::open({.name = "b", .reserve = 2h});
    CHECK(all.heard->events.text() == "open:a/b cancel:a/b:deadline");
  });
}

}  // namespace contract::observers
