#include "os/biased_lock.hpp"

#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <thread>

#include "os/build_mode.hpp"
#include "os/system.hpp"

namespace biased_lock_tests {

using taskscope::detail::biased_lock;

// A visitor always gets the plain lock's word, so any other shows that the lock is biased.
class probed_lock {
 public:
  probed_lock() { biased_lock::unlock(plain_); }

  bool is_biased() {
    auto* const held = lock.lock_as_owner();
    biased_lock::unlock(held);
    return held != plain_;
  }

  void use_alone() {
    for (int round = 0; round != 5000; ++round) biased_lock::unlock(lock.lock_as_owner());
  }

  biased_lock lock;

 private:
  biased_lock::ticket plain_ = lock.lock_as_visitor();
};

bool can_be_biased() {
  return !taskscope::detail::plain_locks_only && taskscope::detail::os::can_fence_other_threads();
}

TEST_CASE("a lock is biased while its owner is alone, except in a portable build") {
  probed_lock probe;
  CHECK_FALSE(probe.is_biased());
  probe.use_alone();
  CHECK(probe.is_biased() == can_be_biased());

  SUBCASE("an owner that is away need not answer a visitor") {
    std::thread([&] { biased_lock::unlock(probe.lock.lock_as_visitor()); }).join();
  }
  SUBCASE("an owner may give the bias up") { probe.lock.unbias(); }
  CHECK_FALSE(probe.is_biased());
  probe.use_alone();
  CHECK(probe.is_biased() == can_be_biased());
}

TEST_CASE("a visitor waits for an owner that stays inside") {
  probed_lock probe;
  SUBCASE("plain") {}
  SUBCASE("biased") { probe.use_alone(); }
  std::atomic<bool> arriving{false};
  bool left = false;
  auto* const held = probe.lock.lock_as_owner();
  const std::jthread visitor([&] {
    arriving = true;
    auto* const visiting = probe.lock.lock_as_visitor();
    CHECK(left);
    biased_lock::unlock(visiting);
  });
  while (!arriving) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  left = true;
  biased_lock::unlock(held);
}

TEST_CASE("no update is lost as visitors keep taking the bias from a busy owner") {
  constexpr long visits = 500;
  biased_lock lock;
  long total = 0;
  std::atomic<int> visitors{2};
  const auto add = [&](biased_lock::ticket held) {
    const long before = total;
    taskscope::detail::cpu_relax();
    total = before + 1;
    biased_lock::unlock(held);
  };
  const auto visit = [&] {
    for (long round = 0; round != visits; ++round) {
      add(lock.lock_as_visitor());
      std::this_thread::sleep_for(std::chrono::microseconds(50));  // for the bias to come back
    }
    --visitors;
  };
  const std::jthread first(visit);
  const std::jthread second(visit);
  long own = 0;
  for (; visitors != 0; ++own) add(lock.lock_as_owner());
  CHECK(total == own + 2 * visits);
}

TEST_CASE("one shared fence takes the bias from many locks whose owners are away" *
          doctest::skip(taskscope::detail::plain_locks_only)) {
  namespace os = taskscope::detail::os;
  std::array<probed_lock, 3> probes;
  for (probed_lock& probe : probes) probe.use_alone();
  const auto visit = [](probed_lock& probe) {
    const std::uint64_t before = os::fence_count();
    std::thread([&] { biased_lock::unlock(probe.lock.lock_as_visitor()); }).join();
    return os::fence_count() - before;
  };

  const biased_lock::shared_fence fence;
  for (probed_lock& probe : probes) fence.ask(probe.lock);
  os::fence_other_threads();
  probes[2].use_alone();  // biased again since the fence, which therefore does not count
  const biased_lock::shared_fence later;
  later.ask(probes[2].lock);
  for (probed_lock& probe : probes) fence.confirm(probe.lock);
  CHECK(visit(probes[0]) == 0);
  CHECK(visit(probes[1]) == 0);
  CHECK(visit(probes[2]) == 1);
}

}  // namespace biased_lock_tests
