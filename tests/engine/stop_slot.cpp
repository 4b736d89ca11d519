#include "task/stop_slot.hpp"

#include <doctest/doctest.h>

namespace stop_slot_tests {

using taskscope::detail::stop_slot;

TEST_CASE("a slot has nothing to stop until a token is asked for") {
  stop_slot slot;
  CHECK_FALSE(slot.is_used());
  CHECK(slot.take_request() == nullptr);
  CHECK(slot.token(true).stop_requested());
}

TEST_CASE("a request stops the token it was taken for, after the slot has moved on") {
  stop_slot slot;
  const std::stop_token earlier = slot.token(false);
  CHECK(slot.token(false) == earlier);
  const auto request = slot.take_request();
  slot.clear();
  const std::stop_token later = slot.token(false);
  CHECK_FALSE(earlier.stop_requested());
  request->source.request_stop();
  CHECK(earlier.stop_requested());
  CHECK_FALSE(later.stop_requested());
}

}  // namespace stop_slot_tests
