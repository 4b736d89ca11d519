#include "platform/biased_lock.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <thread>

#include "platform/build_mode.hpp"
#include "platform/os.hpp"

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
  return !taskscope::detail::portable && taskscope::detail::os::can_fence_other_threads();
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

}  // namespace biased_lock_tests
