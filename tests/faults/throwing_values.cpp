// Every copy and move of a callable or a result throws in turn.

#include <doctest/doctest.h>

#include <taskscope/taskscope.hpp>

#include "fragile.hpp"
#include "programs.hpp"

namespace faults {
namespace {

namespace ts = taskscope;

TEST_CASE("any copy or move may throw: the program is right, or gets that exception") {
  long faults = 0;
  for (const program& subject : programs()) {
    for (long granted = 0;; ++granted, ++faults) {
      INFO("program: ", doctest::String(subject.name), ", copies granted: ", granted);
      fragile::copies_left = granted;
      check_survives<broken_copy>(subject.run);
      if (fragile::copies_left.exchange(-1) >= 0) break;
    }
  }
  CHECK(faults > 100);
}

TEST_CASE("a callable that cannot be copied is not forked, and the scope goes on") {
  auto scope = ts::open(ts::collect<fragile>{});
  fragile::copies_left = 0;
  CHECK_THROWS_AS(scope.fork(fragile(1)), broken_copy);
  scope.fork(fragile(2));
  const auto outcomes = scope.join();
  REQUIRE(outcomes.size() == 1);
  CHECK(outcomes[0].get().number() == 2);
}

}  // namespace
}  // namespace faults
