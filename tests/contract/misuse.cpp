// Mistakes that would crash, or pass in silence, if they were not looked for.

#include <coroutine>
#include <exception>
#include <functional>
#include <stdexcept>

#include "prelude.hpp"

namespace contract::misuse {

TEST_CASE("a null function pointer is refused, and nothing is forked") {
  int (*const nothing)() = nullptr;
  int (*const of_one)(int) = nullptr;
  auto scope = ts::open(ts::collect<>{}, {.name = "careful"});
  const auto source = scope.fork(returning(1));
  check_says(thrown<std::invalid_argument>([&] { scope.fork(nothing); }), {"careful", "null"});
  thrown<std::invalid_argument>([&] { scope.fork(ts::after(source), of_one); });
  CHECK(scope.join().size() == 1);

  thrown<std::invalid_argument>([&] { ts::all(returning(1), nothing); });
  thrown<std::invalid_argument>([&] { ts::any(nothing); });
  thrown<std::invalid_argument>([&] { ts::map(std::vector{1}, of_one); });
  thrown<std::invalid_argument>([&] { ts::for_each(std::vector{1}, of_one); });
  thrown<std::invalid_argument>([&] { ts::hedge(1ms, 2, of_one); });
  thrown<std::invalid_argument>([&] { ts::within(nothing); });
  thrown<std::invalid_argument>([&] { ts::blocking(nothing); });
  thrown<std::invalid_argument>([&] { ts::shielded(nothing); });
  thrown<std::invalid_argument>([&] { ts::interruptible(nothing); });
  thrown<std::invalid_argument>([&] { ts::inherit(nothing)(); });
  thrown<std::invalid_argument>([&] { ts::scoped_value<int>().with(1, nothing); });
}

TEST_CASE("a wrapper of inherit refuses to run once its task has ended") {
  std::atomic<int> runs = 0;
  std::function<int()> wrapper;
  const auto wrap = [&] {
    wrapper = ts::inherit(counting(runs));
    wrapper();
  };
  SUBCASE("a subtask") { in_subtask(wrap); }
  SUBCASE("within()") { ts::within(wrap); }
  SUBCASE("with()") { ts::scoped_value<int>().with(1, wrap); }
  check_says(thrown<ts::state_error>(wrapper), {"inherit()", "had ended"});
  // Not even where another task has taken the place of that one.
  in_subtask([&] {
    ts::inherit([] {})();
    thrown<ts::state_error>(wrapper);
  });
  CHECK(runs == 1);
}

// Starts at once, and stays suspended at its end.
struct coroutine {
  struct promise_type {
    coroutine get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() {}
    void unhandled_exception() { message = ts::message_of(std::current_exception()); }

    std::string message;
  };

  ~coroutine() { handle.destroy(); }
  void check_blames_suspension() const {
    check_says(std::runtime_error(handle.promise().message), {"co_await", "fibers"});
  }

  std::coroutine_handle<promise_type> handle;
};

coroutine suspend_in_scope() {
  auto scope = ts::open();
  scope.fork([] {});
  co_await std::suspend_always{};
  scope.join();
}

TEST_CASE("scopes that coroutines keep open across co_await get a message that says so") {
  const coroutine first = suspend_in_scope();
  const coroutine second = suspend_in_scope();
  first.handle.resume();
  second.handle.resume();
  first.check_blames_suspension();
  second.check_blames_suspension();
}

TEST_CASE("a subtask whose coroutine suspends in a scope fails with a message that says so") {
  struct holder {
    coroutine kept = suspend_in_scope();
  };
  std::unique_ptr<holder> suspended;
  const auto start = [&] { suspended = std::make_unique<holder>(); };
  check_says(thrown<ts::structure_error>([&] { ts::all(start); }), {"left open", "co_await"});
}

}  // namespace contract::misuse
