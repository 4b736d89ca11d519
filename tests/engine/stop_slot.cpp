#include "model/stop_slot.hpp"

#include <doctest/doctest.h>

namespace stop_slot_tests {

using taskscope::detail::stop_slot;
using taskscope::detail::stop_triggers;

TEST_CASE("a slot has nothing to stop until a token is asked for") {
  stop_slot slot;
  CHECK_FALSE(slot.is_used());
  CHECK(slot.take_trigger() == nullptr);
  CHECK(slot.token(true).stop_requested());
}

TEST_CASE("a trigger stops the token it was taken for, after the slot has moved on") {
  stop_slot slot;
  const std::stop_token earlier = slot.token(false);
  CHECK(slot.token(false) == earlier);
  std::stop_token later;
  {
    stop_triggers triggers;
    triggers.add(slot.take_trigger());
    slot.clear();
    later = slot.token(false);
    CHECK_FALSE(earlier.stop_requested());
  }
  CHECK(earlier.stop_requested());
  CHECK_FALSE(later.stop_requested());
}

}  // namespace stop_slot_tests
