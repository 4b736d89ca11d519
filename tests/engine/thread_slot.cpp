#include "platform/thread_slot.hpp"

#include <doctest/doctest.h>
#include <pthread.h>

#include <array>
#include <optional>
#include <thread>

namespace thread_slot_tests {

using taskscope::detail::find_thread_slot;
using taskscope::detail::read_thread_slot;

struct key {
  key() { REQUIRE(pthread_key_create(&number, nullptr) == 0); }
  key(const key&) = delete;
  ~key() { pthread_key_delete(number); }

  pthread_key_t number{};
};

TEST_CASE("a key's slot shows each thread its own value, though an earlier key has the same") {
  const key earlier;
  const key sought;
  int here = 0;
  pthread_setspecific(earlier.number, &here);
  pthread_setspecific(sought.number, &here);
  const std::int16_t slot = find_thread_slot(sought.number, &here);
#if defined(__GLIBC__) && defined(__x86_64__)
  REQUIRE(slot != 0);
#endif
  CHECK(pthread_getspecific(sought.number) == &here);
  if (slot == 0) return;
  CHECK(read_thread_slot(slot) == &here);
  std::thread([&] {
    int there = 0;
    CHECK(read_thread_slot(slot) == nullptr);
    pthread_setspecific(sought.number, &there);
    CHECK(read_thread_slot(slot) == &there);
  }).join();
}

TEST_CASE("a prepared slot does not show what a deleted key of the same number held") {
  int stale = 0;
  std::optional<key> reused(std::in_place);
  const pthread_key_t number = reused->number;
  pthread_setspecific(number, &stale);
  const std::int16_t slot = find_thread_slot(number, &stale);
  REQUIRE(reused.emplace().number == number);
  taskscope::detail::prepare_thread_slot(number);
  CHECK((slot == 0 || read_thread_slot(slot) == nullptr));
}

TEST_CASE("a key beyond the first 32 has no slot") {
  const std::array<key, 33> keys;
  int value = 0;
  pthread_setspecific(keys.back().number, &value);
  CHECK(find_thread_slot(keys.back().number, &value) == 0);
}

}  // namespace thread_slot_tests
