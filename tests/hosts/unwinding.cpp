// Scopes in destructors, while an exception is on its way.

#include <doctest/doctest.h>

#include <stdexcept>
#include <taskscope/taskscope.hpp>

#include "workload.hpp"

namespace hosts {
namespace {

void unwind_through_scopes(bool& worked) {
  const works_when_destroyed guard{worked};
  throw std::range_error("on its way");
}

}  // namespace

TEST_CASE("scopes work in a destructor during unwinding") {
  bool worked = false;
  CHECK_THROWS_AS(unwind_through_scopes(worked), std::range_error);
  CHECK(worked);
}

TEST_CASE("scopes work in a destructor while a subtask unwinds") {
  bool worked = false;
  auto scope = taskscope::open();
  scope.fork([&] { unwind_through_scopes(worked); });
  CHECK_THROWS_AS(scope.join(), taskscope::failed_error);
  CHECK(worked);
}

TEST_CASE("scopes work in a destructor while their owner unwinds out of an open scope") {
  bool worked = false;
  const auto leave_unjoined = [&] {
    auto scope = taskscope::open();
    scope.fork([] {});
    unwind_through_scopes(worked);
  };
  CHECK_THROWS_AS(leave_unjoined(), std::range_error);
  CHECK(worked);
}

}  // namespace hosts
