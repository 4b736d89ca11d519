// Every call of a joiner's hook, and of an observer, throws in turn.

#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <taskscope/taskscope.hpp>

#include "programs.hpp"

namespace faults {
namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;

struct broken_hook {};

// Throws at the call that counts `calls_left` down from 0.
template <bool Concurrent>
struct brittle_joiner {
  using value_type = fragile;
  static constexpr bool concurrent = Concurrent;

  bool on_fork(std::size_t /*index*/) { return step(); }
  bool on_complete(const ts::outcome<fragile>& /*ended*/) { return step(); }
  void result() { step(); }
  void on_timeout() { step(); }

  bool step() {  // NOLINT(readability-make-member-function-const)
    if (calls_left->fetch_sub(1) == 0) throw broken_hook();
    return false;
  }

  std::atomic<int>* calls_left;
};

template <bool Concurrent>
void break_each_hook(const ts::options& settings) {
  for (int granted = 0;; ++granted) {
    CAPTURE(granted);
    std::atomic<int> calls_left = granted;
    bool returned = false;
    check_survives<broken_hook>([&] {
      auto scope = ts::open(brittle_joiner<Concurrent>{&calls_left}, settings);
      const auto first = scope.fork(fragile(1));
      scope.fork(ts::after(first), [] { return fragile(2); });
      scope.fork([]() -> fragile { throw std::runtime_error("not the cause"); });
      scope.join();
      return returned = true;
    });
    const bool hook_threw = calls_left < 0;
    CHECK(returned != hook_threw);
    if (!hook_threw) return;
  }
}

TEST_CASE("any call of a hook may throw, and its exception is the one that the owner gets") {
  for (const ts::options& settings :
       {ts::options{}, ts::options{.timeout = 0s}, ts::options{.threads = ts::named_threads("")},
        ts::options{.max_concurrency = 1, .max_pending = 1},
        ts::options{.any_task_may_fork = true}}) {
    break_each_hook<false>(settings);
    break_each_hook<true>(settings);
  }
}

// Counts the events that come in pairs, and throws at every event if asked to.
struct brittle_observer final : ts::observer {
  explicit brittle_observer(bool should_throw) : throws(should_throw) {}

  void on_open(const ts::scope_view& /*scope*/) override { note(1); }
  void on_close(const ts::scope_view& /*scope*/) override { note(-1); }
  void on_cancel(const ts::scope_view& /*scope*/, ts::cancel_reason /*reason*/) override {
    note(0);
  }
  void on_subtask_start(const ts::scope_view& /*scope*/, std::size_t /*index*/) override {
    note(1);
  }
  void on_subtask_end(const ts::scope_view& /*scope*/, std::size_t /*index*/,
                      ts::subtask_state /*state*/, const std::exception_ptr& /*error*/) override {
    note(-1);
  }
  void on_unreported_error(const ts::scope_view& /*scope*/,
                           const std::exception_ptr& /*error*/) override {
    note(0);
  }

  void note(int change) {
    ++events;
    unended += change;
    if (throws) throw broken_hook();
  }

  bool throws;
  std::atomic<int> events = 0;
  std::atomic<int> unended = 0;
};

TEST_CASE("an observer that throws at every event changes nothing, even for other observers") {
  const auto thrower = std::make_shared<brittle_observer>(true);
  const auto bystander = std::make_shared<brittle_observer>(false);
  const ts::observation first = ts::observe(thrower);
  const ts::observation second = ts::observe(bystander);
  for (const program& subject : programs()) {
    INFO("program: ", doctest::String(subject.name));
    CHECK(subject.run());
  }
  CHECK(thrower->events > 0);
  CHECK(thrower->events == bystander->events);
  CHECK(thrower->unended == 0);
}

}  // namespace
}  // namespace faults
